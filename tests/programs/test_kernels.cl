// Kernels that do next to nothing: the simulator's scenario, or the xe stand-in, decides how long they take.
// Intel's driver launches an empty kernel like any other.

kernel void alpha(void) {
}

kernel void beta(void) {
}

kernel void gamma(void) {
}

kernel void delta(void) {
}

kernel void store(global uint *out, uint value) {
    out[get_global_id(0)] = value;
}

kernel void greet(void) {
    if (get_global_id(0) == 0)
        printf("hello from the device\n");
}
