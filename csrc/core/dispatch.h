/* Run-time dispatch. A kernel source is compiled once per instruction set, with ISA defined as its
 * name, and each build exports one table of functions. Everything else in it is static. */
#pragma once

enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512 };

#define PASTE_(a, b) a##_##b
#define PASTE(a, b) PASTE_(a, b)

/* In a kernel source: `DEFINE_KERNELS(Table, name) = {...};` */
#define DEFINE_KERNELS(Table, name) const Table PASTE(name, ISA)

/* In its api.h: declares the tables, and `const Table *name(int isa)`, which picks one. */
#if defined(__x86_64__)
#define DECLARE_KERNELS(Table, name)                                                               \
    extern const Table name##_baseline, name##_avx2, name##_avx512;                                \
    static inline const Table *name(int isa)                                                       \
    {                                                                                              \
        return isa == ISA_AVX512   ? &name##_avx512                                                \
               : isa == ISA_AVX2 ? &name##_avx2                                                    \
                                 : &name##_baseline;                                               \
    }
#else
#define DECLARE_KERNELS(Table, name)                                                               \
    extern const Table name##_baseline;                                                            \
    static inline const Table *name(int isa)                                                       \
    {                                                                                              \
        (void)isa;                                                                                 \
        return &name##_baseline;                                                                   \
    }
#endif

/* The widest instruction set that both the processor and the operating system support (the
 * compiler's run time reads XCR0 before it reports an AVX feature). */
static inline int widest_isa(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
          __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")))
        return ISA_BASELINE;
    if (!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")))
        return ISA_AVX2;
    return ISA_AVX512;
#else
    return ISA_BASELINE;
#endif
}
