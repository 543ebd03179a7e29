//! What needs an adapter, beyond the values of pixels.

use super::PAIR;
use super::engine::Warnings;
use crate::support::{Folder, counts, error};
use crate::{ADAPTER, GPU};
use skymap::analysis::{Job, Radius, Trials, run_on};
use skymap::backend::{Backend, Choice, Cpu, Gpu, Kind, Pixels, Significances, Values, hooks};

tests!(Folder:
    image_larger_than_one_dispatch,
    call_larger_than_one_dispatch,
    output_does_not_depend_on_threads,
    sums_that_stay_on_the_device_reach_the_summary,
    a_lost_device_hands_over_to_the_cpu,
    any_lost_dispatch_is_noticed,
    a_device_that_hangs_hands_over_to_the_cpu,
    the_selftest_passes,
    the_selftest_needs_an_adapter,
    devices_lists_the_adapter_in_silence,
);

/// 4096² is also just past 65,535 workgroups of 256.
fn image_larger_than_one_dispatch(folder: &Folder) {
    let [on, _] = folder.put_pair(&[4099, 4097]);
    assert!(on.len() > hooks::DISPATCH_PIXELS);
    let written = folder.succeed(&format!("{PAIR} --backend gpu --verify --threads 3"));
    assert_eq!((&written.json["backend"], &written.json["valid_pixels"]), (&"gpu".into(), &on.len().into()));
    assert_eq!(written.json["verify"]["mismatches"], 0);
}

fn call_larger_than_one_dispatch(_: &Folder) {
    let len = hooks::DISPATCH_PIXELS + 1001;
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

/// The sources lie at the poles and where the rings start, so that their discs wrap round.
fn sums_that_stay_on_the_device_reach_the_summary(folder: &Folder) {
    let mut on = counts(1, 3072, 5);
    [0, 1504, 2271, 3071].into_iter().for_each(|pixel| on[pixel] += 500.0);
    for (name, values) in [("on.fits", on), ("off.fits", counts(2, 3072, 21))] {
        folder.put_fits(name, &[crate::support::image(-32, &[3072], &values).with("ORDERING='RING'")]);
    }
    let written = folder.succeed(&format!("{PAIR} --radius 9 --backend cpu --maps n_on,n_off"));
    let sums = ["N_ON", "N_OFF"].map(|name| written.column(name, "CHANNEL1"));
    let json = folder.succeed(&format!("{PAIR} --radius 9 --backend gpu")).json;
    let spots = json["hot_spots"].as_array().unwrap();
    assert_eq!(spots.len(), 4);
    for spot in spots {
        let pixel = spot["pixel"].as_u64().unwrap() as usize;
        assert_eq!(
            [&spot["n_on"], &spot["n_off"]],
            [sums[0][pixel], sums[1][pixel]].map(serde_json::Value::from).each_ref()
        );
    }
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
        hooks::destroy(&gpu);
        let warnings = Warnings::default();
        assert_eq!(run_on(&folder.job(), &warnings, &gpu).unwrap().backend, Kind::Cpu);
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

fn any_lost_dispatch_is_noticed(folder: &Folder) {
    folder.put_pair(&[40, 30]);
    let gpu = Gpu::new(ADAPTER.as_ref().unwrap()).unwrap();
    let pixels = Job { backend: Choice::Gpu, ..folder.job() };
    let sums = Job { radii: vec![Radius::Pixels(2.0)], ..pixels.clone() };
    let skies = Job { trials: Some(Trials { count: 64, ..Trials::default() }), ..sums.clone() };
    // Each loses its first dispatch, then its second, and so on until it has no more.
    for (job, dispatches) in [(pixels, 2), (sums, 3), (skies, 3 + 4 * 4)] {
        for lost in 0..=dispatches {
            hooks::lose_dispatch(&gpu, lost);
            let error = run_on(&job, &(), &gpu).err().map(|error| error.to_string());
            assert_eq!(
                error.as_deref(),
                (lost < dispatches).then_some("the GPU failed: it lost some of its work"),
                "{lost}"
            );
        }
    }
}

/// With no patience, any real work counts as a hang.
fn a_device_that_hangs_hands_over_to_the_cpu(folder: &Folder) {
    folder.put_pair(&[1000, 1000]);
    let (mut gpu, warnings) = (Gpu::new(ADAPTER.as_ref().unwrap()).unwrap(), Warnings::default());
    hooks::set_patience(&mut gpu, std::time::Duration::ZERO);
    assert_eq!(run_on(&folder.job(), &warnings, &gpu).unwrap().backend, Kind::Cpu);
    assert!(warnings.0.lock().unwrap()[0].contains("Timed out"), "{:?}", warnings.0);
}

fn the_selftest_passes(folder: &Folder) {
    let output = folder.run("selftest --json --bench pixels");
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && json["passed"] == true && json["device"] == GPU.device(), "{json}");
    let checks = json["checks"].as_array().unwrap();
    let mut of_z = checks.iter().filter(|check| check["name"] != "fits: limits and sensitivity");
    assert!(checks.len() > 20 && of_z.all(|check| check["max_error"].as_f64().unwrap() <= 1e-4), "{json}");
    assert!(
        json["timings"][0]["name"] == "pixels"
            && json["timings"][0]["auto"] == "cpu"
            && folder.names().is_empty(),
        "{json}"
    );
}

fn the_selftest_needs_an_adapter(folder: &Folder) {
    // Only Vulkan's drivers can be hidden.
    let output = folder
        .command_after("export VK_DRIVER_FILES=none VK_ICD_FILENAMES=none", "selftest")
        .output()
        .unwrap();
    let is_refused =
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("no GPU adapter");
    assert_eq!(is_refused, GPU.device().contains("Vulkan"));
}
