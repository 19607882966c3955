/* Counter-based random numbers: Threefry-4x32 with 13 rounds, of Salmon et al., "Parallel random
 * numbers: as easy as 1, 2, 3" (2011), and the Random123 library. They follow from the number of a
 * history and that of its flight, whichever lane, thread or machine follows it. */
#pragma once

#include "transport/kernel/maths.h"

INLINE void mix(bits *a, bits *b, int rotation) {
    *a += *b;
    *b = (*b << rotation | *b >> (32 - rotation)) ^ *a;
}

/* Replaces a counter by its random bits. */
INLINE void threefry(const unsigned key[4], bits x[4]) {
    const unsigned keys[5] = {key[0], key[1], key[2], key[3],
                              0x1BD11BDAU ^ key[0] ^ key[1] ^ key[2] ^ key[3]};
    const int rotations[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                                 {6, 20},  {17, 11}, {25, 10}, {18, 20}};
    UNROLL
    for (int round = 0; round < 13; round++) {
        if (round % 4 == 0) {
            const int n = round / 4;
            x[0] += keys[n % 5];
            x[1] += keys[(n + 1) % 5];
            x[2] += keys[(n + 2) % 5];
            x[3] += keys[(n + 3) % 5] + n;
        }
        mix(&x[0], &x[round % 2 ? 3 : 1], rotations[round % 8][0]);
        mix(&x[2], &x[round % 2 ? 1 : 3], rotations[round % 8][1]);
    }
}

/* The draws of random numbers for each flight. */
enum { FOR_FLIGHT, FOR_SCATTERING, FOR_POINTS, FOR_DIRECTION, FOR_ENERGY };

/* Four numbers that are uniform between 0 and 1, and never either. Each `draw` gives others.
 *
 * They are those of the history `leader`, moved on by a stride for each history since, modulo 1. So
 * histories with one leader cover the range more evenly than chance would, though each is as random
 * as any. The strides are in units of 2^-32: docs/internals/transport.md says how they were found.
 */
INLINE row draw_random(const unsigned key[4], whole history, whole leader, whole flight, int draw) {
    const unsigned strides[][4] = {{0x2B5E7367U, 0xFB1EF877U, 0xCE234C53U, 0xF36BF749U},
                                   {0x5C1DFBD1U, 0x2F4516DDU, 0x38D51B6DU, 0xAE975667U},
                                   {0x35E7EA81U, 0x9E3779B9U, 0xE65BC1BFU, 0xBE74C367U},
                                   {0x49AC197FU, 0xB239D461U, 0x9E3779B9U, 0x9E3779B9U},
                                   {0x4466AAEDU, 0x3E435E61U, 0x7EB6C237U, 0x9E3779B9U}};
    bits x[4] = {(bits)leader, (bits)flight, (bits)splat_whole(draw), (bits)splat_whole(0)};
    threefry(key, x);
    row numbers;
    UNROLL
    for (int i = 0; i < 4; i++) {
        const bits moved = x[i] + ((bits)history - (bits)leader) * strides[draw][i];
        numbers.v[i] = bits_as_real(moved >> 9 | 0x3f800000U) - (1 - 0x1p-24F);
    }
    return numbers;
}
