//! Seeded damage to small files of every form: the job may succeed or refuse, but never crash.
//! `SKYMAP_MUTATIONS` sets how many are tried on each.

use super::events::small_run;
use super::fluxes::dataset_with_irfs;
use super::healpix::healpix;
use super::images::put_compressed;
use crate::support::{Folder, Hdu, TAN, counts, empty_primary, image, table};
use fitsio::images::ImageType;
use rand::prelude::*;
use skymap::analysis::{Counts, Events, Fit, Job, Planes, PsfSpec, Quantity, Radius, run};

tests!(Folder: images_and_tables, compressed_tiles, datasets_with_irfs, fits_to_datasets, event_lists_and_their_tables, indices);

const VALUES: [&str; 30] = [
    "0",
    "1",
    "-1",
    "2",
    "3",
    "4",
    "8",
    "16",
    "64",
    "-64",
    "999",
    "4096",
    "2147483648",
    "9223372036854775807",
    "1E308",
    "-1E-320",
    "0.5",
    "T",
    "",
    "'",
    "'1PB(9)'",
    "'1QI'",
    "'0E'",
    "'2K'",
    "'8A'",
    "'NESTED'",
    "'SPARSE'",
    "'PLIO_1'",
    "'GZIP_2'",
    "'BINTABLE'",
];

fn mutate(bytes: &mut Vec<u8>, random: &mut StdRng) {
    let cards: Vec<usize> =
        (0..bytes.len() / 80).map(|card| card * 80).filter(|&start| bytes[start + 8] == b'=').collect();
    let content: Vec<usize> =
        (0..bytes.len()).filter(|&position| ![0, b' '].contains(&bytes[position])).collect();
    let (Some(&card), Some(&other), Some(&position)) =
        (cards.choose(random), cards.choose(random), content.choose(random))
    else {
        return;
    };
    // The data come last, and a tile's own header is mostly zeros.
    let late = content[content.len() - 1].saturating_sub(random.random_range(0..400));
    match random.random_range(0..20) {
        0..7 => bytes[card + 10..card + 80]
            .copy_from_slice(format!("{:70}", VALUES.choose(random).unwrap()).as_bytes()),
        7 => bytes[card..card + 80].fill(b' '),
        8 => bytes.copy_within(other..other + 8, card),
        9 => bytes.truncate(position),
        10..13 => bytes[position] = random.random(),
        13..18 => bytes[late] = random.random(),
        _ => bytes[late..]
            .iter_mut()
            .take(40)
            .for_each(|byte| *byte = if position % 2 == 0 { 0 } else { 0xff }),
    }
}

fn survive(folder: &Folder, original: &[u8]) {
    survive_job(folder, original, Job { maps: vec![Quantity::ZBi, Quantity::NOff], ..folder.job() });
}

fn survive_job(folder: &Folder, original: &[u8], job: Job) {
    survive_as(folder, "on.fits", original, job);
}

fn survive_as(folder: &Folder, name: &str, original: &[u8], job: Job) {
    let rounds = std::env::var("SKYMAP_MUTATIONS").map_or(400, |rounds| rounds.parse().unwrap());
    let job = Job { threads: 1.try_into().unwrap(), ..job };
    let mut refusals = 0;
    for seed in 0..rounds {
        let mut random = StdRng::seed_from_u64(seed);
        let mut bytes = original.to_vec();
        for _ in 0..random.random_range(1..4) {
            mutate(&mut bytes, &mut random);
        }
        folder.put(name, &bytes);
        folder.put("off.fits", if random.random() { &bytes } else { original });
        let job = Job { sum_planes: random.random::<bool>().then_some(Planes::All), ..job.clone() };
        if let Err(error) = run(&job, &()) {
            // A damaged index may name any file.
            let is_named = matches!(error, skymap::Error::File(..)) && name == "hdu-index.fits";
            assert!(is_named || error.to_string().contains(".fits"), "seed {seed}: {error}");
            refusals += 1;
        }
    }
    assert!(refusals > 0 && refusals < rounds, "{refusals} of {rounds}");
}

fn images_and_tables(folder: &Folder) {
    let values = counts(1, 48, 50);
    let bands =
        table(2, &[("E_MIN", 'D', &[1.0, 2.0]), ("E_MAX", 'D', &[2.0, 3.0]), ("NSIDE", 'K', &[2.0; 2])])
            .with("EXTNAME='BANDS'; TUNIT1='TeV'");
    let with_bands = |hdus: Vec<Hdu>| [hdus, vec![bands.clone()]].concat();
    let numbers = ("PIX", 'J', &[3.0, 1.0, 2.0][..]);
    for hdus in [
        with_bands(vec![
            image(16, &[6, 4, 2], &values)
                .with(TAN)
                .with("BSCALE=1; BZERO=0; BLANK=7; CTYPE3='E'; CRVAL3=1; PC1_1=1"),
        ]),
        healpix(
            4,
            &[("ON", 'E', &values), ("OFF", 'B', &values)],
            "TSCAL2=1; TNULL2=3; COORDSYS='C'; DATASUM='1'",
        ),
        with_bands(healpix(
            3,
            &[numbers, ("CHANNEL1", 'D', &values[..3]), ("CHANNEL2", 'I', &values[..3])],
            "INDXSCHM='EXPLICIT'",
        )),
        with_bands(healpix(
            3,
            &[numbers, ("CHANNEL", 'I', &[0.0, 1.0, 1.0]), ("VALUE", 'E', &values[..3])],
            "INDXSCHM='SPARSE'; HPX_REG='DISK(10,89,30)'",
        )),
    ] {
        survive(folder, &Hdu::file(&hdus));
    }
}

fn compressed_tiles(folder: &Folder) {
    let values: Vec<_> = counts(1, 144, 50).iter().map(|count| count + 9.0).collect();
    for (how, data_type) in [
        ("R 6,6", ImageType::Float),
        ("R", ImageType::Short),
        ("R", ImageType::UnsignedByte),
        ("G", ImageType::Long),
        ("P 12,6", ImageType::Short),
        ("HS 12,6;s 2", ImageType::Long),
    ] {
        put_compressed(folder, how, data_type, &[12, 12], &values);
        survive(folder, &folder.get("map.fz"));
    }
}

fn datasets_with_irfs(folder: &Folder) {
    let counts = Counts::Dataset(folder.path("on.fits"));
    let job = Job { counts, radii: vec![Radius::Pixels(2.0)], maps: vec![Quantity::Flux], ..folder.job() };
    survive_job(folder, &Hdu::file(&dataset_with_irfs()), job);
}

fn fits_to_datasets(folder: &Folder) {
    let fit = Fit { psf: PsfSpec::Auto, radius: Some(Radius::Pixels(2.0)), extensions: vec![] };
    let job = Job { counts: Counts::Dataset(folder.path("on.fits")), fit: Some(fit), ..folder.job() };
    survive_job(folder, &Hdu::file(&dataset_with_irfs()), job);
}

fn job_on_events(folder: &Folder, name: &str) -> Job {
    let events = Events { paths: vec![folder.path(name)], pixel: Some(0.2), ..Events::default() };
    Job { counts: Counts::Events(events.into()), maps: vec![Quantity::Flux], ..folder.job() }
}

fn event_lists_and_their_tables(folder: &Folder) {
    // Damage comes mostly to a file's end, so each table takes its turn there.
    for last in [1, 3, 4, 5, 6] {
        let mut hdus = small_run();
        hdus.swap(last, 6);
        survive_job(folder, &Hdu::file(&hdus), job_on_events(folder, "on.fits"));
    }
}

fn indices(folder: &Folder) {
    folder.put_fits("r.fits", &small_run());
    let bytes = |text: &str| Vec::from_iter(text.bytes().map(f64::from));
    let with_texts = |numbers: &[(&str, char, &[f64])], texts: &[(&str, &str)]| {
        let values: Vec<_> = texts.iter().map(|(_, text)| bytes(text)).collect();
        let columns = texts.iter().zip(&values).map(|(&(name, _), values)| (name, 'B', &values[..]));
        let hdu = table(1, &columns.chain(numbers.iter().copied()).collect::<Vec<_>>());
        let hdu = (1..)
            .zip(texts)
            .fold(hdu, |hdu, (number, (_, text))| hdu.with(&format!("TFORM{number}='{}A'", text.len())));
        Hdu::file(&[empty_primary(), hdu])
    };
    let obs_id = ("OBS_ID", 'K', &[1.0][..]);
    let parts = with_texts(
        &[obs_id],
        &[("HDU_TYPE", "events"), ("FILE_DIR", "."), ("FILE_NAME", "r.fits"), ("HDU_NAME", "EVENTS")],
    );
    survive_as(folder, "hdu-index.fits", &parts, job_on_events(folder, "hdu-index.fits"));
    folder.put("hdu-index.fits", &parts);
    let runs =
        with_texts(&[obs_id, ("RA_PNT", 'E', &[10.0]), ("DEC_PNT", 'E', &[0.0])], &[("OBJECT", "Crab")]);
    survive_as(folder, "obs-index.fits", &runs, job_on_events(folder, "hdu-index.fits"));
}
