// Turns each row of each plane into prefix sums, in place.

@group(0) @binding(3) var<storage, read> row_starts: array<u32>;

fn work(id: vec3u) {
    if all(id == vec3u()) {
        batches += 1;
    }
    let item = task(id).x;
    if item >= parameters.end_item {
        return;
    }
    let plane = item / parameters.row_count;
    let row = item % parameters.row_count;
    let step = 1u << parameters.quad_bits;
    var index = place(plane, row_starts[row] + row, task(id).y);
    let end = place(plane, row_starts[row + 1] + row + 1, task(id).y);
    var sum = vec2i();
    prefixes[index] = sum;
    // Four loads are under way at once, since few threads have to keep the memory busy.
    for (index += step; index + 3 * step < end; index += 4 * step) {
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
