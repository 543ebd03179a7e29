//! The form that all IRF tables share: one row, with the edges of each axis and an array over them.

use super::parts::Found;
use crate::Result;
use crate::error::bad;

/// Far more than any real table has along one axis.
const MAX_BINS: usize = 1 << 14;

/// One axis. Energies are in TeV, and angles in radians.
pub struct Nodes {
    stem: &'static str,
    pub bins: Vec<[f64; 2]>,
    /// Where the values hold: for energies, the logarithms.
    pub centres: Vec<f64>,
}

/// Two neighbouring nodes, each with its weight.
pub type Blend = [(usize, f64); 2];

impl Nodes {
    pub fn energies(table: &Found) -> Result<Self> {
        let stem = if table.table.column(&["ETRUE_LO"]).is_some() { "ETRUE" } else { "ENERG" };
        Self::read(table, stem, ["TeV", "TeV"], f64::ln)
    }

    pub fn angles(table: &Found, stem: &'static str) -> Result<Self> {
        Self::read(table, stem, ["deg", "rad"], |angle| angle)
    }

    pub fn ratios(table: &Found, stem: &'static str) -> Result<Self> {
        Self::read(table, stem, ["", ""], |ratio| ratio)
    }

    fn read(
        table: &Found,
        stem: &'static str,
        [usual, unit]: [&str; 2],
        scaled: fn(f64) -> f64,
    ) -> Result<Self> {
        let [low, high] = ["LO", "HI"].map(|end| table.values(&[&format!("{stem}_{end}")], usual, unit));
        let (low, high) = (low?, high?);
        let bins: Vec<_> = low.iter().zip(&high).map(|(&low, &high)| [low, high]).collect();
        let centres: Vec<_> = bins.iter().map(|&[low, high]| scaled(low).midpoint(scaled(high))).collect();
        let rises =
            centres.is_sorted_by(|one, next| one < next) && bins.iter().all(|[low, high]| low <= high);
        let is_whole =
            table.table.rows == 1 && low.len() == high.len() && (1..=MAX_BINS).contains(&bins.len());
        if rises && is_whole && centres.iter().all(|centre| centre.is_finite()) {
            Ok(Self { stem, bins, centres })
        } else {
            Err(bad!("{table}: {stem}_LO and {stem}_HI must be in one row, and make bins that rise"))
        }
    }

    /// With centres that are a rising function of these angles.
    pub fn by(&self, function: fn(f64) -> f64) -> Self {
        let centres = self.centres.iter().map(|angle| function(angle.clamp(-1.5, 1.5)));
        Self { stem: self.stem, bins: self.bins.clone(), centres: centres.collect() }
    }

    pub fn range(&self) -> [f64; 2] {
        [self.bins[0][0], self.bins[self.bins.len() - 1][1]]
    }

    /// Linear between the centres, and for half a step beyond them.
    #[inline]
    pub fn extrapolated(&self, at: f64) -> Blend {
        let [.., _, _] = self.centres[..] else { return [(0, 1.0), (0, 0.0)] };
        let above = self.centres.partition_point(|&centre| centre <= at).clamp(1, self.centres.len() - 1);
        let [low, high] = [above - 1, above].map(|node| self.centres[node]);
        let share = ((at - low) / (high - low)).clamp(-0.5, 1.5);
        [(above - 1, 1.0 - share), (above, share)]
    }

    /// Linear between the centres, and constant beyond them.
    pub fn interpolated(&self, at: f64) -> Blend {
        self.extrapolated(at).map(|(node, weight)| (node, weight.clamp(0.0, 1.0)))
    }
}

/// A column's values by the nodes of `N` axes.
pub struct Tabled<const N: usize> {
    values: Vec<f64>,
    strides: [usize; N],
}

impl<const N: usize> Tabled<N> {
    /// `axes` are in the usual order, fastest first. The column's CREF or its TDIM may show another.
    pub fn read(table: &Found, names: &[&str], [usual, unit]: [&str; 2], axes: [&Nodes; N]) -> Result<Self> {
        let (column, header) = (table.column(names)?, &table.hdu.header);
        let (shape, named) =
            (header.word(&format!("TDIM{}", column.number)), header.word(&format!("CREF{}", column.number)));
        let long = |lens: &mut dyn Iterator<Item = usize>| lens.filter(|&len| len != 1).collect::<Vec<_>>();
        let shape = long(&mut shape.split(['(', ',', ')']).filter_map(|len| len.trim().parse().ok()));

        let plain: [usize; N] = std::array::from_fn(|axis| axis);
        let [mut as_named, mut reversed, mut swapped] = [plain; 3];
        if axes.iter().all(|axis| named.contains(axis.stem)) {
            as_named.sort_by_key(|&axis| named.find(axes[axis].stem));
        }
        reversed.reverse();
        swapped.swap(0, 1);
        let fits = |order: &[usize; N]| {
            shape.is_empty() || shape == long(&mut order.iter().map(|&axis| axes[axis].bins.len()))
        };
        let order = [as_named, plain, reversed, swapped].into_iter().find(fits);
        let order =
            order.filter(|_| column.len == axes.iter().map(|axis| axis.bins.len()).product::<usize>());
        let order = order.ok_or_else(|| {
            bad!("{table}: the shape of its column {} is not that of its axes", column.name)
        })?;

        let (mut strides, mut stride) = ([0; N], 1);
        for axis in order {
            strides[axis] = stride;
            stride *= axes[axis].bins.len();
        }
        // Writers mark the nodes that they could not fill by NaN, or by a number below 0.
        let mut values = table.values(names, usual, unit)?;
        values.iter_mut().for_each(|value| *value = if (0.0..1e30).contains(value) { *value } else { 0.0 });
        Ok(Self { values, strides })
    }

    #[inline]
    pub fn at(&self, nodes: [usize; N]) -> f64 {
        self.values[nodes.iter().zip(self.strides).map(|(node, stride)| node * stride).sum::<usize>()]
    }
}

/// From the mean density in each bin to the integral up to any place.
pub struct Integral {
    edges: Vec<[f64; 2]>,
    /// Up to each bin's end.
    sums: Vec<f64>,
}

impl Integral {
    pub fn new(edges: Vec<[f64; 2]>) -> Self {
        Self { sums: vec![0.0; edges.len()], edges }
    }

    /// Returns the total.
    pub fn load(&mut self, density: impl Fn(usize) -> f64) -> f64 {
        let mut total = 0.0;
        for (bin, (sum, [low, high])) in self.sums.iter_mut().zip(&self.edges).enumerate() {
            total += density(bin) * (high - low);
            *sum = total;
        }
        total
    }

    pub fn up_to(&self, place: f64) -> f64 {
        let bin = self.edges.partition_point(|&[_, high]| high <= place);
        let before = bin.checked_sub(1).map_or(0.0, |last| self.sums[last]);
        match self.edges.get(bin) {
            Some(&[low, high]) if place > low => {
                before + (self.sums[bin] - before) * (place - low) / (high - low)
            }
            _ => before,
        }
    }
}
