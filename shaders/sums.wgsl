// Adds up one digit of each disc's runs, from prefix sums along the rows. Integers wrap, so the
// difference of two prefix sums is exact.

struct Parameters {
    // The patches of this dispatch, and the centres in them.
    first_patch: u32,
    end_patch: u32,
    centres: u32,
    // Whether a run that passes the end of its row goes on at the other end.
    wraps: u32,
    row_count: u32,
    // The window's first pixel among the tile's, and the length of each plane of `sums`.
    window_start: u32,
    window_len: u32,
    first_plane: u32,
    // The part of each plane that `prefixes` holds. A large tile comes in several.
    page_start: u32,
    page_len: u32,
}

struct Patch {
    // The centres in the dispatch's patches before it.
    centres_before: u32,
    row: u32,
    end_row: u32,
    column: u32,
    width: u32,
    period: i32,
    first_run: u32,
    end_run: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read> prefixes: array<i32>;
// The first pixel of each of the tile's rows, and then the number of its pixels.
@group(0) @binding(2) var<storage, read> row_starts: array<u32>;
@group(0) @binding(3) var<storage, read> patches: array<Patch>;
@group(0) @binding(4) var<storage, read> runs: array<Run>;
// A very large disc comes as several patches, which add to the same sum.
@group(0) @binding(5) var<storage, read_write> sums: array<atomic<i32>>;

fn work(id: vec3u) {
    if id.x >= parameters.centres {
        return;
    }
    let own = patches[patch_of(id.x)];
    let plane = parameters.first_plane + id.y;
    let step = (id.x - own.centres_before) % own.width;
    let row = own.row + (id.x - own.centres_before) / own.width;
    let column = own.column + step;

    var sum = 0;
    for (var index = own.first_run; index < own.end_run; index++) {
        let run = runs[index];
        let run_row = row + u32(run.row);
        if run_row < parameters.row_count {
            let first = row_starts[run_row] + (2 * run_row + 1) * PAD;
            let len = i32(row_starts[run_row + 1] - row_starts[run_row]);
            let start = i32(column) + offset_at(run.start, step, own.period);
            let end = i32(column) + offset_at(run.end, step, own.period);
            sum += sum_before(end, plane, first, len) - sum_before(start, plane, first, len);
        }
    }
    atomicAdd(&sums[plane * parameters.window_len + row_starts[row] + column - parameters.window_start], sum);
}

fn patch_of(centre: u32) -> u32 {
    var low = parameters.first_patch;
    var high = parameters.end_patch;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if patches[middle].centres_before <= centre {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

// The sum up to a column of the row whose `len` prefix sums start at `first`.
fn sum_before(column: i32, plane: u32, first: u32, len: i32) -> i32 {
    if parameters.wraps == 0 || u32(column) <= u32(len) {
        return prefix(plane, first + u32(clamp(column, 0, len)));
    }
    let turns = select(1 + i32(column > 2 * len), -1, column < 0);
    return prefix(plane, first + u32(column - turns * len)) + turns * prefix(plane, first + u32(len));
}

fn prefix(plane: u32, index: u32) -> i32 {
    let on_page = index - parameters.page_start;
    if on_page >= parameters.page_len {
        return 0;
    }
    return prefixes[plane * parameters.page_len + on_page];
}
