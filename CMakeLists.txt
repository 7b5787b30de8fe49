cmake_minimum_required(VERSION 3.26)
project(fastrbm LANGUAGES C)

option(FASTRBM_OPENMP "Use OpenMP if the compiler has it" ON)
option(FASTRBM_WERROR "Treat warnings in csrc/ as errors" OFF)

if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "fastrbm needs the vector extensions of GCC or Clang. Install LLVM, and set "
                      "CC=clang-cl and CMAKE_GENERATOR=Ninja.")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Cython MODULE REQUIRED)
include(UseCython)

add_library(common INTERFACE)
target_include_directories(common INTERFACE csrc)
if(FASTRBM_OPENMP)
  find_package(OpenMP COMPONENTS C)
endif()
if(OpenMP_C_FOUND)
  target_link_libraries(common INTERFACE OpenMP::OpenMP_C)
endif()
if(UNIX)
  target_link_libraries(common INTERFACE m)
endif()
if(MSVC) # clang-cl: __builtin_cpu_supports is in a library that the linker is not told of
  execute_process(COMMAND ${CMAKE_C_COMPILER} /clang:--rtlib=compiler-rt
                          /clang:-print-libgcc-file-name
                  OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_libraries(common INTERFACE "${builtins}")
endif()

set(kernel_flags -Wall -Wextra -Wno-unknown-pragmas -ffp-contract=fast -fno-math-errno)
if(NOT OpenMP_C_FOUND) # only the pragmas read the number of threads
  list(APPEND kernel_flags -Wno-unused-parameter)
endif()
if(FASTRBM_WERROR)
  list(APPEND kernel_flags -Werror)
endif()

set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                   -mprefer-vector-width=512)
endif()

# Each _native/NAME.pyx is one extension module. Any sources in csrc/NAME/ are compiled into it
# once per instruction set.
file(GLOB bindings CONFIGURE_DEPENDS src/fastrbm/_native/*.pyx)
foreach(binding IN LISTS bindings)
  get_filename_component(name ${binding} NAME_WE)
  cython_transpile(${binding} LANGUAGE C OUTPUT_VARIABLE transpiled
                   CYTHON_ARGS -3 -I ${PROJECT_SOURCE_DIR}/src
                               -X boundscheck=False,wraparound=False,cdivision=True)
  python_add_library(${name} MODULE WITH_SOABI ${transpiled})
  target_link_libraries(${name} PRIVATE common)
  target_compile_options(${name} PRIVATE -O2) # glue: the hot loops are in csrc/
  install(TARGETS ${name} DESTINATION fastrbm/_native)

  file(GLOB kernels CONFIGURE_DEPENDS csrc/${name}/*.c)
  if(NOT kernels)
    continue()
  endif()
  foreach(isa IN LISTS instruction_sets)
    add_library(${name}_${isa} OBJECT ${kernels})
    target_compile_definitions(${name}_${isa} PRIVATE ISA=${isa})
    set(flags ${kernel_flags} ${${isa}_flags})
    if(MSVC)
      list(TRANSFORM flags PREPEND /clang:)
    endif()
    target_compile_options(${name}_${isa} PRIVATE ${flags})
    target_link_libraries(${name}_${isa} PRIVATE common)
    target_link_libraries(${name} PRIVATE ${name}_${isa})
  endforeach()
endforeach()
