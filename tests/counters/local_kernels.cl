kernel void tiled(global uint *out, local uint *first, local uint *second) {
}

kernel void untiled(global uint *out) {
}
