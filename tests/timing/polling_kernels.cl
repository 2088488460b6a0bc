// Kernels that wait for another kernel, each in its own way, and kernels that only look as if they did.

kernel void waits_by_volatile_load(volatile global int *flag) {
    while (!*flag)
        continue;
}

kernel void waits_by_atomic_load(global atomic_int *flag) {
    while (!atomic_load(flag))
        continue;
}

kernel void waits_by_adding_nothing(global int *flag) {
    while (atomic_add(flag, 0) == 0)
        continue;
}

kernel void waits_by_taking_the_flag(global int *flag) {
    while (atomic_cmpxchg(flag, 1, 0) != 1)
        continue;
}

__attribute__((noinline)) int is_set(global atomic_int *flag) {
    return atomic_load(flag);
}

kernel void waits_through_a_function(global atomic_int *flag) {
    while (!is_set(flag))
        continue;
}

kernel void counts_in_a_loop(global int *bins) {
    for (int i = 0; i < bins[0]; i++)
        atomic_add(bins + 1 + i, 1);
}

kernel void multiplies_atomically(volatile global int *product) {
    int seen;
    do
        seen = *product;
    while (atomic_cmpxchg(product, seen, seen * 3) != seen);
}

kernel void reads_once(global atomic_int *flag) {
    global int *out = (global int *)flag + 1;
    for (int i = atomic_load(flag); i > 0; i--)
        out[i] = i;
}

kernel void reduces_in_local_memory(global int *out) {
    local int sums[32];
    volatile local int *shared = sums;
    shared[get_local_id(0)] = out[get_global_id(0)];
    for (int i = 1; i < 32; i++)
        shared[0] += shared[i];
    out[0] = shared[0];
}
