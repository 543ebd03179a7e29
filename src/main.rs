//! The `skymap` command.

fn main() -> std::process::ExitCode {
    // Without this variable, Mesa's device selection layer complains on standard error.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none_or(|folder| folder.is_empty()) {
        // SAFETY: no other thread has started, so none can be reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    skymap::cli::main(std::env::args_os()).into()
}
