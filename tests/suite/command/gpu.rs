//! What needs an adapter, beyond the values of pixels.

use super::PAIR;
use super::engine::Warnings;
use crate::support::{Folder, counts, error};
use crate::{ADAPTER, GPU};
use skymap::analysis::run_on;
use skymap::backend::{Backend, Cpu, Gpu, Kind, Pixels, Significances, Values};

tests!(Folder:
    image_larger_than_one_dispatch,
    call_larger_than_one_dispatch,
    output_does_not_depend_on_threads,
    a_lost_device_hands_over_to_the_cpu,
    devices_lists_the_adapter_in_silence,
);

/// 4096² is also just past 65,535 workgroups of 256.
fn image_larger_than_one_dispatch(folder: &Folder) {
    let [on, _] = folder.put_pair(&[4099, 4097]);
    assert!(on.len() > Gpu::DISPATCH_PIXELS);
    let written = folder.succeed(&format!("{PAIR} --backend gpu --verify --threads 3"));
    assert_eq!((&written.json["backend"], &written.json["valid_pixels"]), (&"gpu".into(), &on.len().into()));
    assert_eq!(written.json["verify"]["mismatches"], 0);
}

fn call_larger_than_one_dispatch(_: &Folder) {
    let len = Gpu::DISPATCH_PIXELS + 1001;
    let [n_on, n_off, alpha] = [(1, 30), (2, 200), (3, 3)].map(|(seed, limit)| counts(seed, len, limit));
    let pixels = Pixels { n_on: Values::F64(&n_on), n_off: Values::F64(&n_off), alpha: Values::F64(&alpha) };
    let [gpu, cpu] = [&*GPU as &dyn Backend, &Cpu::default()].map(|backend| {
        let mut z = vec![7.0; 2 * len];
        let (z_pl, z_bi) = z.split_at_mut(len);
        backend.evaluate(pixels, Significances { z_pl, z_bi: Some(z_bi) }).unwrap();
        z
    });
    assert!(gpu.into_iter().zip(cpu).all(|(gpu, cpu)| error(gpu.into(), cpu.into()) < 1e-5));
}

fn a_lost_device_hands_over_to_the_cpu(folder: &Folder) {
    folder.put_pair(&[40, 30]);
    for warm in [false, true] {
        let gpu = Gpu::new(ADAPTER.as_ref().unwrap()).unwrap();
        if warm {
            let one = Values::Scalar(1.0);
            gpu.evaluate(
                Pixels { n_on: one, n_off: one, alpha: one },
                Significances { z_pl: &mut [0.0], z_bi: None },
            )
            .unwrap();
        }
        gpu.handle().destroy();
        let warnings = Warnings::default();
        assert_eq!(
            run_on(&folder.job(), &warnings, |_| Ok(&gpu as &dyn Backend)).unwrap().backend,
            Kind::Cpu
        );
        assert!(warnings.0.lock().unwrap()[0].starts_with("the GPU failed"));
    }
}

fn devices_lists_the_adapter_in_silence(folder: &Folder) {
    let output = folder.command("devices").env_remove("XDG_RUNTIME_DIR").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(GPU.device()));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

fn output_does_not_depend_on_threads(folder: &Folder) {
    folder.put_pair(&[1500, 1100]);
    for alpha in ["0.2", "off.fits"] {
        let [one, several] = [1, 4].map(|threads| {
            folder.succeed(&format!(
                "--on on.fits --off off.fits --alpha {alpha} --backend gpu --threads {threads}"
            ));
            folder.get("significance.fits")
        });
        assert!(one == several, "{alpha}");
    }
}
