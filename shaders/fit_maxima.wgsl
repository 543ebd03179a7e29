// Each null sky's highest Z, as an integer that sorts like the float.

@group(0) @binding(1) var<storage, read> fits: array<Fit>;
// For each sky, its maximum, and then whether it has unfinished fits.
@group(0) @binding(2) var<storage, read_write> maxima: array<atomic<i32>>;

// Fits in each thread, so that few threads queue for one maximum.
const STRIDE = FIT_GROUP;

fn work(id: vec3u) {
    var highest = i32(-2147483648);
    for (var slot = id.x * STRIDE; slot < min((id.x + 1) * STRIDE, parameters.slots); slot++) {
        let index = id.y * parameters.slots + slot;
        if fits[index].stage != FIT_DONE {
            atomicStore(&maxima[2 * id.y + 1], 1);
        } else if fits[index].source_counts > 0.0 {
            // A fit that did not converge could have been the highest.
            let bits = bitcast<i32>(select(3.4028234e38, fits[index].z, fits[index].converged == 1.0));
            highest = max(highest, bits ^ ((bits >> 31) & 0x7fffffff));
        }
    }
    if id.x * STRIDE < parameters.slots {
        atomicMax(&maxima[2 * id.y], highest);
    }
}
