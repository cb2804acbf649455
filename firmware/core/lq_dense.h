// A fully connected layer, where a control tick spends most of its time.
#ifndef LQ_DENSE_H
#define LQ_DENSE_H

// `weights` is [outputs, inputs], and `bias` may be NULL. Each sum starts from its bias and fuses each product in
// turn. That rounds as LiteRT does, so even large inputs give its results.
void lq_dense(const float *input, const float *weights, const float *bias, unsigned inputs, unsigned outputs,
              float *output);

#endif
