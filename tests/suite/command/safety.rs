//! The output appears whole or not at all, and replaces nothing that it should not.

use super::PAIR;
use crate::support::{Folder, counts, empty_primary, table};
use nix::sys::signal::{Signal, kill};
use skymap::analysis::run;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

tests!(Folder:
    nothing_is_replaced_without_overwrite,
    an_input_is_never_replaced,
    impossible_outputs_are_refused_first,
    an_open_stream_is_never_replaced,
    an_input_that_changes_is_an_error,
    a_second_signal_is_not_put_off,
    a_failed_write_keeps_the_earlier_output,
    a_signal_keeps_the_earlier_output,
    an_ignored_signal_stays_ignored,
    a_name_in_gz_is_gzipped,
    links_and_permissions_survive,
);

fn nothing_is_replaced_without_overwrite(folder: &Folder) {
    folder.put_pair(&[4, 4]);
    folder.put("significance.fits", b"earlier");
    folder.refuse(PAIR, &["significance.fits", "--overwrite"]);
    folder.succeed(PAIR);
    assert_eq!(folder.names(), ["off.fits", "on.fits", "significance.fits"]);
}

fn an_input_is_never_replaced(folder: &Folder) {
    folder.put_pair(&[4, 4]);
    folder.put("mask.fits", &folder.get("on.fits"));
    symlink("on.fits", folder.path("soft")).unwrap();
    std::fs::hard_link(folder.path("off.fits"), folder.path("hard")).unwrap();
    for output in ["on.fits", "./off.fits", "mask.fits", "soft", "hard"] {
        folder.refuse(
            &format!("{PAIR} --mask mask.fits[0] --overwrite -o {output}"),
            &[output, "replace an input"],
        );
    }
}

/// The inputs are missing, so these messages show that the output is checked before any reading.
fn impossible_outputs_are_refused_first(folder: &Folder) {
    std::fs::create_dir(folder.path("folder")).unwrap();
    nix::unistd::mkfifo(&folder.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (output, words) in [
        ("absent/z.fits", "absent does not exist"),
        ("folder", "not a regular file"),
        ("pipe", "not a regular file"),
        ("new/", "not a folder"),
    ] {
        folder.refuse(&format!("{PAIR} --overwrite -o {output}"), &[output, words]);
    }
}

fn a_failed_write_keeps_the_earlier_output(folder: &Folder) {
    folder.put_pair(&[200, 200]);
    folder.put("significance.fits", b"earlier");
    folder.refuse_after("ulimit -f 100", &format!("{PAIR} --overwrite"), &["significance.fits", "too large"]);
}

/// Returns once the unfinished output exists.
fn start_long_job(folder: &Folder, setup: &str, stderr: Stdio) -> Child {
    folder.put_hollow("zeros.fits", 16_384);
    folder.put("significance.fits", b"earlier");
    let arguments =
        "--on zeros.fits --off zeros.fits --alpha 1 --backend reference --threads 1 --maps z_pl --overwrite";
    let mut child = folder.command_after(setup, arguments).stderr(stderr).spawn().unwrap();
    let is_staged = |name: &String| {
        name.starts_with('.') && folder.path(name).metadata().is_ok_and(|file| file.len() > 0)
    };
    while !folder.names().iter().any(is_staged) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    child
}

fn send(child: &Child, signal: Signal) {
    kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
}

fn a_signal_keeps_the_earlier_output(folder: &Folder) {
    // The tests themselves may be a background job, which ignores some signals.
    extern "C" fn die(_: i32) {
        std::process::abort();
    }
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGUSR1] {
        // SAFETY: the handler only aborts. A child gets the default action in place of any handler.
        unsafe { nix::sys::signal::signal(signal, nix::sys::signal::SigHandler::Handler(die)) }.unwrap();
        let child = start_long_job(folder, "", Stdio::piped());
        send(&child, signal);
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.signal(), &output.stderr[..]),
            (Some(signal as i32), &b"error: interrupted\n"[..])
        );
        assert_eq!(folder.names(), ["significance.fits", "zeros.fits"]);
        assert_eq!(folder.get("significance.fits"), b"earlier");
    }
}

fn an_ignored_signal_stays_ignored(folder: &Folder) {
    let mut child = start_long_job(folder, "trap '' HUP", Stdio::null());
    send(&child, Signal::SIGHUP);
    std::thread::sleep(std::time::Duration::from_millis(200));
    send(&child, Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
}

fn links_and_permissions_survive(folder: &Folder) {
    folder.put_pair(&[4, 4]);
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert!(
        folder.command_after("umask 022", &format!("{PAIR} -o real.fits")).output().unwrap().status.success()
    );
    assert_eq!(mode("real.fits"), 0o644);

    std::fs::set_permissions(folder.path("real.fits"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.fits", folder.path("significance.fits")).unwrap();
    assert_eq!(folder.succeed(&format!("{PAIR} --maps alpha")).names, ["ALPHA"]);
    assert!(folder.path("significance.fits").is_symlink());
    assert_eq!(mode("real.fits"), 0o640);
}

fn a_name_in_gz_is_gzipped(folder: &Folder) {
    folder.put_pair(&[600, 500]);
    folder.succeed(PAIR);
    assert!(folder.run(&format!("{PAIR} -o z.fits.gz")).status.success());
    let mut unpacked = vec![];
    std::io::copy(&mut flate2::read::GzDecoder::new(&folder.get("z.fits.gz")[..]), &mut unpacked).unwrap();
    assert!(unpacked == folder.get("significance.fits"));
    assert_eq!(folder.names().len(), 4);
}

fn an_open_stream_is_never_replaced(folder: &Folder) {
    folder.put_pair(&[4, 4]);
    folder.put("log", b"earlier");
    folder.put("table.csv", b"n_on,n_off,alpha\n1,2,0.2\n");
    symlink("/dev/stdout", folder.path("link")).unwrap();
    for job in [PAIR, "point --table table.csv"] {
        for (setup, output) in [
            ("exec >>log", "/dev/stdout"),
            ("exec 3>>log", "/dev/fd/3"),
            ("exec >>log", "link"),
            ("exec >>log", "log"),
            ("", "-"),
        ] {
            folder.refuse_after(setup, &format!("{job} --overwrite -o {output}"), &["standard output"]);
            assert_eq!(folder.get("log"), b"earlier");
        }
    }
}

/// Acts once the files are open.
struct AtStart<Act>(Act);

impl<Act: Fn() + Sync> skymap::Observer for AtStart<Act> {
    fn start(&self, _: usize) {
        self.0();
    }
}

fn an_input_that_changes_is_an_error(folder: &Folder) {
    // The off map is in another ordering, so it is read at scattered places.
    let put = |name, ordering| {
        let cards = format!("PIXTYPE='HEALPIX'; NSIDE=64; ORDERING='{ordering}'");
        folder.put_fits(
            name,
            &[empty_primary(), table(49_152, &[("T", 'E', &counts(1, 49_152, 50))]).with(&cards)],
        );
        let file = std::fs::File::options().write(true).open(folder.path(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        file
    };
    let changes: [fn(&std::fs::File); 2] =
        [|file| file.set_len(6000).unwrap(), |file| file.write_all_at(&[0; 8], 9000).unwrap()];
    for (changed, change) in [0, 1].into_iter().flat_map(|changed| changes.map(|change| (changed, change))) {
        let files = [put("on.fits", "RING"), put("off.fits", "NESTED")];
        let error = run(&folder.job(), &AtStart(|| change(&files[changed]))).unwrap_err().to_string();
        assert!(
            error.ends_with(&format!(
                "{}.fits: the file changed while it was being read",
                ["on", "off"][changed]
            )),
            "{error}"
        );
        assert_eq!(folder.names(), ["off.fits", "on.fits"]);
    }
    // The job still has the whole of the file that it opened.
    assert!(run(&folder.job(), &AtStart(|| std::fs::remove_file(folder.path("on.fits")).unwrap())).is_ok());
}

/// The message that the job was interrupted waits for ever on a full pipe.
fn a_second_signal_is_not_put_off(folder: &Folder) {
    let (_reader, writer) = std::io::pipe().unwrap();
    nix::fcntl::fcntl(&writer, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK)).unwrap();
    while nix::unistd::write(&writer, b"x").is_ok() {}
    nix::fcntl::fcntl(&writer, nix::fcntl::F_SETFL(nix::fcntl::OFlag::empty())).unwrap();
    let mut child = start_long_job(folder, "", writer.into());
    while child.try_wait().unwrap().is_none() {
        send(&child, Signal::SIGTERM);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    assert_eq!(folder.names(), ["significance.fits", "zeros.fits"]);
}
