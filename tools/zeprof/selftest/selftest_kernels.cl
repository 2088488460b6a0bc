/* Memory that holds a pattern is compressed on some GPUs, and then moves fewer bytes than it has. */
kernel void zeprof_selftest_fill(global uint4 *target) {
    uint4 noise = (uint4)((uint)get_global_id(0) * 4) + (uint4)(1, 2, 3, 4);
    for (int round = 0; round < 3; round++)
        noise = (noise ^ noise >> 15) * 0x2c1b3c6du;
    target[get_global_id(0)] = noise;
}

kernel void zeprof_selftest_copy(global uint4 *target, global const uint4 *source) {
    target[get_global_id(0)] = source[get_global_id(0)];
}
