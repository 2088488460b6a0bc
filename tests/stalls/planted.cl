/* Each kernel has one cause of stalls, on the line that is marked with its name. With REPAIRED, each is its
 * twin, which lacks that cause or has less of it. The tests place the samples, so no kernel has to run. */
#define LOOP __attribute__((opencl_unroll_hint(1))) for (uint k = 0; k < (uint)x[0]; k++)
#define UNROLLED(count) __attribute__((opencl_unroll_hint)) for (int j = 0; j < count; j++)
#define ITEM (uint) get_global_id(0)

kernel void gather(global uint *x) {
    uint sum = 0;
    LOOP {
        uint index = x[ITEM + k * 1024]; // the index
#ifndef REPAIRED
        uint value = x[index]; // gather
#else
        uint value = x[ITEM + k * 4096];
#endif
        sum += value ^ index;
    }
    x[ITEM] = sum;
}

kernel void strided(global uint *x) {
    uint sum = 0;
    LOOP {
#ifndef REPAIRED
        uint value = x[ITEM * 64 + k]; // strided
#else
        uint value = x[k * 4096 + ITEM];
#endif
        sum += value;
    }
    x[ITEM] = sum;
}

__attribute__((intel_reqd_sub_group_size(16))) kernel void block(global uint *x) {
    uint sum = 0;
    LOOP {
#ifndef REPAIRED
        uint4 values = intel_sub_group_block_read4(x + k * 64); // block
#else
        uint4 values = k;
#endif
        sum += values.x * values.y + values.z * values.w;
    }
    x[ITEM] = sum;
}

kernel void banks(global uint *x) {
#ifndef REPAIRED
    local uint tile[32][32];
#else
    local uint tile[32][33];
#endif
    uint row = get_local_id(0), sum = 0;
    tile[x[1]][row] = row;
    LOOP {
        uint value = tile[row][k]; // banks
        sum += value;
    }
    x[ITEM] = sum;
}

kernel void counter(global uint *x) {
    uint sum = 0;
    LOOP {
#ifndef REPAIRED
        atomic_add(&x[1 + ITEM], k); // counter
#endif
        sum ^= k * k;
    }
    atomic_max(&x[1], sum);
}

#ifndef REPAIRED
#define SUMS 150
#else
#define SUMS 16
#endif
__attribute__((intel_reqd_sub_group_size(16))) kernel void crowded(global float *x) {
    float sums[SUMS] = {0};
    LOOP UNROLLED(SUMS) sums[j] = sums[j] * x[ITEM + k] + j; // crowded
    float total = 0;
    UNROLLED(SUMS) total = total * 3 + sums[j];
    x[ITEM] = total;
}

kernel void sine(global float *x) {
    float angle = x[ITEM], sum = 0;
    LOOP {
#ifndef REPAIRED
        float wave = native_sin(angle + sum); // sine
#else
        float wave = angle + sum;
#endif
        sum = sum * 0.5f + wave;
    }
    x[ITEM] = sum;
}

kernel void divide(global long *x) {
    long sum = x[ITEM], width = x[1];
    LOOP {
#ifndef REPAIRED
        long row = sum / width; // divide
#else
        long row = sum >> width;
#endif
        sum += row ^ k;
    }
    x[ITEM] = sum;
}

#ifndef REPAIRED
typedef double real;
#else
typedef float real;
#endif
kernel void precise(global uint *x) {
    global real *values = (global real *)x;
    real value = values[ITEM];
    real ratio = values[1] / value; // precise
    values[ITEM] = ratio;
}

#ifdef NARROW_XMX
#define XMX_LANES 8
typedef int8 xmx_rows;
#else
#define XMX_LANES 16
typedef short8 xmx_rows;
#endif
__attribute__((intel_reqd_sub_group_size(XMX_LANES))) kernel void matrix(global uint *x) {
    xmx_rows a = (xmx_rows)(ITEM);
    int8 b = (int8)(ITEM * 3);
    float8 sums = 0, others = 1;
    LOOP {
        sums = intel_sub_group_f16_f16_matrix_mad_k16(a, b, sums); // matrix
#ifdef REPAIRED
        others = intel_sub_group_f16_f16_matrix_mad_k16(a, b, others);
#endif
    }
    vstore8(sums + others, ITEM, (global float *)x);
}

__attribute__((intel_reqd_sub_group_size(16))) kernel void lockstep(global uint *x) {
    local uint shared[256];
    uint sum = x[ITEM];
    LOOP {
#ifndef REPAIRED
        shared[get_local_id(0)] = sum;
        barrier(CLK_LOCAL_MEM_FENCE); // lockstep
        sum += shared[get_local_id(0) + 1];
#else
        sum += intel_sub_group_shuffle_xor(sum, 1);
#endif
    }
    x[ITEM] = sum;
}

kernel void serial(global float *x) {
    float factor = x[ITEM], sum = 0, other = 1;
    LOOP {
        UNROLLED(8) sum = sum * factor + 0.25f; // serial
#ifdef REPAIRED
        UNROLLED(8) other = other * factor + 0.25f;
#endif
    }
    x[ITEM] = sum + other;
}

#ifndef REPAIRED
__attribute__((noinline))
#endif
uint look_up(global uint *x, uint at) {
    uint value = x[at * 32]; // called
    return value * 3;
}

kernel void called(global uint *x) {
    uint sum = 0;
    LOOP sum += look_up(x, ITEM + k); // the call
    x[ITEM] = sum;
}

/* The compiler cannot inline a recursion, and gives one copy to all the kernels that call it. */
uint descend(global uint *x, uint at, uint levels) {
    uint value = x[at]; // first_sharer, second_sharer
#ifndef REPAIRED
    if (levels)
        return descend(x, value * 2, levels - 1) ^ descend(x, value * 3, levels - 1) * 5;
#endif
    return value + 1;
}

kernel void first_sharer(global uint *x) {
    x[ITEM] = descend(x, ITEM, x[0]); // first call
}

kernel void second_sharer(global uint *x) {
    x[ITEM] = descend(x, 2 * ITEM, x[1]); // second call
}
