//! Checks that need no back end of their own.

use super::exact::table;
use crate::support::{Folder, error};
use ndarray::{Array2, array, aview0};
use skymap::backend::hooks::Shader;
use skymap::stats::{z_bi, z_pl};
use wgpu::naga;

tests!(Folder:
    reference_is_within_1e_9,
    shader_needs_no_optional_capability,
    arrays_are_broadcast_and_checked,
);

fn reference_is_within_1e_9(_: &Folder) {
    for row in table("exact").into_iter().chain(table("reported")) {
        let [n_on, n_off, alpha] = row.case();
        let worst = error(z_pl(n_on, n_off, alpha), row.z_pl).max(error(z_bi(n_on, n_off, alpha), row.z_bi));
        assert!(worst < 1e-9, "{:?} is off by {worst:e}", row.case());
    }
}

fn shader_needs_no_optional_capability(_: &Folder) {
    for source in Shader::ALL.map(Shader::source) {
        let module = naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::empty())
            .validate(&module)
            .unwrap();
    }
}

fn arrays_are_broadcast_and_checked(_: &Folder) {
    let n_on = Array2::from_shape_fn((300, 400), |(row, column)| ((row + 3 * column) % 23) as u8);
    let alpha = ndarray::Array1::linspace(0.1, 2.0, 300);
    let found = skymap::z_pl(n_on.t(), aview0(&12), alpha.view()).unwrap();
    assert_eq!(found.dim(), (400, 300));
    for (index, &found) in found.indexed_iter() {
        assert!(error(found.into(), z_pl(n_on.t()[index].into(), 12.0, alpha[index.1])) < 1e-5);
    }

    let message = |n_off: &[f64], alpha: f64| {
        skymap::z_bi(array![1.0, 2.0].view(), ndarray::aview1(n_off), aview0(&alpha)).unwrap_err().to_string()
    };
    assert_eq!(message(&[1.0, -3.0], 0.2), "n_off[1]: the count -3 is negative");
    assert!(message(&[1.0; 3], 0.2).contains("does not fit"));
    assert!(message(&[1.0; 2], 0.0).contains("alpha = 0"));
}
