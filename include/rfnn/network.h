/* Runs and trains a module on a back end (docs/guide/modules.md). A network is one caller's state:
 * its own weights and its working memory. Use it from one thread at a time. Once it exists, only
 * snapshots and checkpoints allocate. On the CPU, results do not depend on the number of threads; a
 * GPU adds up gradients in no fixed order. */
#ifndef RFNN_NETWORK_H
#define RFNN_NETWORK_H

#include "rfnn/module.h"

RFNN_BEGIN_DECLS

typedef struct rfnn_network rfnn_network;

typedef struct rfnn_network_options {
    /* These three are as in rfnn_model_options, but a network uses half precision only if `kernels`
     * asks for it, as "cooperative" does. Only CUDA also trains in it. */
    const char *backend, *kernels;
    rfnn_device *device;
    int threads;          /* by default every core. With `jobs`, how many tasks a run is cut into */
    rfnn_jobs jobs;       /* by default the network starts its own threads */
    bool input_gradients; /* also compile what rfnn_network_differentiate needs */
    /* In half precision, gradients are multiplied by this on their way back, so that small ones
     * survive. It is a power of two, by default 128. Lower it if steps are not finite. */
    float loss_scale;
    void *reserved[7];
} rfnn_network_options;

/* A network for inference. It starts from the weights of the module, which must outlive it. */
bool rfnn_network_create(const rfnn_module *module, const rfnn_network_options *options,
                         rfnn_network **network, rfnn_error *error);

/* Accepts NULL. */
void rfnn_network_close(rfnn_network *network);

/* The forward pass, from inputs[count][inputs] to outputs[count][outputs]; they may not overlap. */
bool rfnn_network_run(rfnn_network *network, const float *inputs, size_t count, float *outputs,
                      rfnn_error *error);

/* A new module with the network's present weights, to save, chain or deploy. */
bool rfnn_network_snapshot(const rfnn_network *network, rfnn_module **module, rfnn_error *error);

/* Training */

typedef struct rfnn_network_training {
    /* It is copied, and any parameters of its own stay fixed. With NULL, the gradient comes from
     * rfnn_network_backward. */
    const rfnn_module *loss;
    float learning_rate;         /* of Adam; by default 1e-3 */
    float beta1, beta2, epsilon; /* by default 0.9, 0.999 and 1e-8 */
    float weight_decay;          /* decoupled, and of dense layers' matrices only */
    float max_gradient_norm;     /* a longer gradient is scaled down to it; by default none is */
} rfnn_network_training;

/* A network that can also be trained. From a checkpoint, Adam goes on where it was. */
bool rfnn_network_create_training(const rfnn_module *module, const rfnn_network_training *training,
                                  const rfnn_network_options *options, rfnn_network **network,
                                  rfnn_error *error);

/* A snapshot that also holds Adam's moments and its count of steps, and is saved with them. The
 * settings above and a pending gradient are not part of it. */
bool rfnn_network_checkpoint(rfnn_network *network, rfnn_module **module, rfnn_error *error);

typedef struct rfnn_samples {
    const float *inputs;  /* [count][the module's inputs] */
    const float *targets; /* [count][the loss's targets] */
    size_t count;
} rfnn_samples;

/* Cuts the samples into `steps` batches of one size, and for each in turn accumulates and updates.
 * If a step fails, those before it stand. */
bool rfnn_network_train(rfnn_network *network, const rfnn_samples *samples, size_t steps,
                        rfnn_error *error);

/* Adds the samples to the pending gradient, which is that of their mean loss over all calls since
 * the last update. A loss that is not finite gives RFNN_ERROR_NUMERIC and drops that gradient. */
bool rfnn_network_accumulate(rfnn_network *network, const rfnn_samples *samples, rfnn_error *error);

/* For a network without a loss: the backward pass. output_gradients[count][outputs] holds the
 * derivatives of your objective; those by the weights are added to the pending gradient. */
bool rfnn_network_backward(rfnn_network *network, const float *inputs,
                           const float *output_gradients, size_t count, rfnn_error *error);

/* For a network with the option `input_gradients`: fills input_gradients[count][inputs] with the
 * derivatives of each sample's loss by its inputs. In a network without a loss, such as one for
 * inference, the samples' targets are your objective's derivatives by the outputs. With
 * `accumulate`, the same pass also does what one of the two calls above does. */
bool rfnn_network_differentiate(rfnn_network *network, const rfnn_samples *samples, bool accumulate,
                                float *input_gradients, rfnn_error *error);

/* Uses up the pending gradient in one step of Adam. One that is not finite gives
 * RFNN_ERROR_NUMERIC and leaves the weights as they were. */
bool rfnn_network_update(rfnn_network *network, rfnn_error *error);

/* Or moves it to gradient[weight_count], row-major, for an optimiser of your own. */
bool rfnn_network_take_gradient(rfnn_network *network, float *gradient, size_t capacity,
                                rfnn_error *error);

/* For the updates from now on; it may be 0. */
bool rfnn_network_set_learning_rate(rfnn_network *network, float learning_rate, rfnn_error *error);

typedef struct rfnn_loss_report {
    double total; /* of the components */
    int component_count;
    double components[RFNN_MAX_LOSS_COMPONENTS]; /* each a mean over the samples; NaN for none */
    size_t samples;
} rfnn_loss_report;

/* The loss of all samples that were trained on or accumulated since the last such call. */
bool rfnn_network_take_loss(rfnn_network *network, rfnn_loss_report *report, rfnn_error *error);

/* The loss of other samples, for validation. It changes nothing in the network. */
bool rfnn_network_measure(rfnn_network *network, const rfnn_samples *samples,
                          rfnn_loss_report *report, rfnn_error *error);

/* From now on, training also adds each component's sum over the samples to a float in your
 * buffer, the first at `offset_bytes`. You zero and divide them. NULL unbinds. */
bool rfnn_network_bind_loss(rfnn_network *network, void *buffer, size_t bytes, size_t offset_bytes,
                            rfnn_error *error);

/* Weights */

typedef enum rfnn_weight_layout {
    /* Floats, where rfnn_parameter_info says. Any machine can use them. */
    RFNN_LAYOUT_ROW_MAJOR,
    RFNN_LAYOUT_COLUMN_MAJOR,
    /* Opaque: the bytes that the kernels read in a network for inference, or in one for training.
     * They are refused by another back end, another kernel set and a module of another shape. */
    RFNN_LAYOUT_INFERENCE_OPTIMAL,
    RFNN_LAYOUT_TRAINING_OPTIMAL,
    RFNN_LAYOUT_COUNT
} rfnn_weight_layout;

typedef struct rfnn_weight_buffer {
    rfnn_weight_layout layout;
    void *data; /* in host memory, of any alignment */
    size_t bytes;
} rfnn_weight_buffer;

/* A network gives and takes the first two layouts and its own optimal one. Getting needs room for
 * `bytes` and then sets that to the size used; with `data` NULL it does only the latter. Setting
 * needs the exact size, and leaves Adam's moments as they are. */
bool rfnn_network_get_weights(const rfnn_network *network, rfnn_weight_buffer *weights,
                              rfnn_error *error);
bool rfnn_network_set_weights(rfnn_network *network, const rfnn_weight_buffer *weights,
                              rfnn_error *error);

/* Converts weights for `module` between any two layouts, for the back end and kernels of `options`.
 * The training-optimal one is that of a network with this `loss`, which may be NULL. Nothing is
 * lost but parameters that the module never reads, which the optimal layouts leave out. `to` is
 * filled as above. It compiles the module, so keep it out of a frame. */
bool rfnn_weights_convert(const rfnn_module *module, const rfnn_module *loss,
                          const rfnn_network_options *options, const rfnn_weight_buffer *from,
                          rfnn_weight_buffer *to, rfnn_error *error);

RFNN_END_DECLS
#endif
