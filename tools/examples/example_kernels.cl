// Four kernels, each held back by something else.

// Memory bandwidth: 48 bytes move for every four multiply-adds.
kernel void stream_triad(global float4 *out, global const float4 *left, global const float4 *right) {
    size_t i = get_global_id(0);
    out[i] = left[i] + 3.0f * right[i];
}

// Lays out the chain for follow_chain. `mask` is the number of links, a power of two, less one.
kernel void link_chain(global uint *next, uint mask) {
    uint i = get_global_id(0);
    next[i] = (i * 1664525u + 1013904223u) & mask;
}

// Memory latency: each load needs the one before it, and lands far from it.
kernel void follow_chain(global uint *last, global const uint *next, uint hops) {
    uint link = get_global_id(0);
    for (uint hop = 0; hop < hops; hop++)
        link = next[link];
    last[get_global_id(0)] = link;
}

// Barriers: fewer and fewer work-items add, while all of them wait.
kernel void sum_blocks(global float *sums, global const float *values) {
    local float partial[256];
    uint item = get_local_id(0);
    partial[item] = values[get_global_id(0)];
    for (uint active = get_local_size(0) / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active)
            partial[item] += partial[item + active];
    }
    if (item == 0)
        sums[get_group_id(0)] = partial[0];
}

static inline float2 square_plus(float2 z, float2 c) {
    float real = z.x * z.x - z.y * z.y + c.x;
    float imaginary = 2.0f * z.x * z.y + c.y;
    return (float2)(real, imaginary);
}

// Arithmetic: hundreds of multiply-adds for one store. The picture is 1024 points wide.
kernel void mandelbrot(global uint *depths, uint limit) {
    uint point = get_global_id(0);
    float2 c = (float2)(point % 1024 / 400.0f - 2.0f, point / 1024 / 800.0f), z = c;
    uint depth = 0;
    for (; depth < limit && z.x * z.x + z.y * z.y < 4.0f; depth++)
        z = square_plus(z, c);
    depths[point] = depth;
}
