// Every shader's entry. Each workgroup counts itself when it is done, so that the host can tell if any was lost.

// Several, so that workgroups seldom wait for each other.
@group(1) @binding(0) var<storage, read_write> workgroups_done: array<atomic<u32>, COUNTERS>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u) {
    work(id);
    if id.x % WORKGROUP_SIZE == 0 {
        atomicAdd(&workgroups_done[id.x / WORKGROUP_SIZE % COUNTERS], 1);
    }
}
