// Turns each row of each plane into prefix sums, in place. Several threads of a workgroup share a row, since a
// map has too few rows to keep a large GPU busy.

@group(0) @binding(3) var<storage, read> row_starts: array<u32>;

// The sum over each thread's part of its row.
var<workgroup> part_sums: array<vec2i, WORKGROUP_SIZE>;

fn work(id: vec3u) {
    if all(id == vec3u()) {
        batch.count += 1;
    }
    // Neighbouring threads take the same part for neighbouring quads, which lie side by side in memory.
    let local = id.x % WORKGROUP_SIZE;
    let lanes = WORKGROUP_SIZE >> parameters.row_part_bits;
    let part = local / lanes;
    let own = task(vec3((id.y * DISPATCH_WIDTH + id.x) / WORKGROUP_SIZE * lanes + local % lanes, 0, 0));

    let step = 1u << parameters.quad_bits;
    var index = 0u;
    var end = 0u;
    if own.x < parameters.end_item {
        let row = own.x % parameters.row_count;
        let len = row_starts[row + 1] - row_starts[row];
        let part_len = (len >> parameters.row_part_bits) + 1;
        let zero = place(own.x / parameters.row_count, row_starts[row] + row, own.y);
        index = zero + (1 + min(part * part_len, len)) * step;
        end = zero + (1 + min((part + 1) * part_len, len)) * step;
        if part == 0 {
            prefixes[zero] = vec2i();
        }
    }
    // No thread needs the sum over a row's last part.
    if local + lanes < WORKGROUP_SIZE {
        part_sums[local] = total(index, end, step);
    }
    workgroupBarrier();
    var sum = vec2i();
    for (var before = local % lanes; before < local; before += lanes) {
        sum += part_sums[before];
    }

    // Four loads are under way at once, to keep the memory busy.
    for (; index + 3 * step < end; index += 4 * step) {
        let first = sum + prefixes[index];
        let second = first + prefixes[index + step];
        let third = second + prefixes[index + 2 * step];
        sum = third + prefixes[index + 3 * step];
        prefixes[index] = first;
        prefixes[index + step] = second;
        prefixes[index + 2 * step] = third;
        prefixes[index + 3 * step] = sum;
    }
    for (; index < end; index += step) {
        sum += prefixes[index];
        prefixes[index] = sum;
    }
}

fn total(start: u32, end: u32, step: u32) -> vec2i {
    var sum = vec2i();
    var index = start;
    for (; index + 3 * step < end; index += 4 * step) {
        sum += prefixes[index] + prefixes[index + step] + prefixes[index + 2 * step] + prefixes[index + 3 * step];
    }
    for (; index < end; index += step) {
        sum += prefixes[index];
    }
    return sum;
}
