//! A disc's runs in 32-bit words, as shaders/runs.wgsl has them.

use crate::sky::{Edge, Run};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PackedEdge {
    pub offset: i32,
    pub drift: i32,
    pub phase: i32,
}

impl PackedEdge {
    pub fn offset_at(self, step: usize, period: i32) -> isize {
        Edge { offset: self.offset as isize, drift: self.drift, phase: self.phase }.offset_at(step, period)
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PackedRun {
    pub row: i32,
    pub start: PackedEdge,
    pub end: PackedEdge,
}

impl From<&Run> for PackedRun {
    fn from(run: &Run) -> Self {
        let pack = |Edge { offset, drift, phase }| {
            // Any offset this large is past the end of its row.
            PackedEdge { offset: offset.clamp(-(1 << 30), 1 << 30) as i32, drift, phase }
        };
        Self { row: run.row as i32, start: pack(run.start), end: pack(run.end) }
    }
}
