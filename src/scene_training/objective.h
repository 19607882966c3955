/* The graph of SceneNet with one of its losses. */
#pragma once

#include "scene_training/examples.h"
#include "scene_training/network/scene_net.h"

typedef enum rfnn_scene_goal {
    RFNN_GOAL_KERMA, /* from labels of any noise. The error learns how far they lie from it */
    RFNN_GOAL_DOSE,  /* that, and the spectrum and the lobes */
    RFNN_GOAL_ERROR  /* the error alone, from labels whose variances are known */
} rfnn_scene_goal;

/* What the network says of one place. */
typedef struct rfnn_scene_answer {
    float doses[RFNN_LABEL_DOSES];
    float unshielded_kerma, in_beam, error;
} rfnn_scene_answer;

/* The outputs: one number for each set-up, an rfnn_scene_answer for each place, and its kerma. */
enum { RFNN_SCENE_LOSS, RFNN_SCENE_ANSWER, RFNN_SCENE_KERMA };

/* The network without losses has the same weights. A failure is left in the graph. */
rfnn_graph *rfnn_scene_objective_build(const rfnn_signature *signature, const rfnn_cast *cast,
                                       rfnn_scene_goal goal, uint64_t seed, rfnn_arena *arena);
