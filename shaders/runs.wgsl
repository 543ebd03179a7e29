// A disc's runs of consecutive pixels, as src/backend/runs.rs lays them out.

struct Edge {
    offset: i32,
    drift: i32,
    phase: i32,
}

struct Run {
    row: i32,
    start: Edge,
    end: Edge,
}

fn offset_at(edge: Edge, step: u32, period: i32) -> i32 {
    if edge.drift == 0 {
        return edge.offset;
    }
    // Division rounds towards 0, and the edge must round down.
    let travel = edge.drift * i32(step) + edge.phase;
    return edge.offset + (travel - select(0, period - 1, travel < 0)) / period;
}
