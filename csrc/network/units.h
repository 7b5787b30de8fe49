/* The kinds of unit, in the order of ACTIVATIONS in _native/inference.pyx. */
#pragma once

enum { IDENTITY, LOGISTIC, TANH, RELU, GAUSSIAN, STEP, SOFTMAX, PRODUCTS };
