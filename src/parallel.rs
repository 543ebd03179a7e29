//! Splitting work among threads.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::thread;

pub fn cores() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// `range` in consecutive pieces of at most `size`.
pub fn chunks(
    range: Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send {
    let (end, size) = (range.end, size.max(1));
    range.step_by(size).map(move |start| start..end.min(start.saturating_add(size)))
}

/// Hands out `items` in order to up to `threads` threads, each with its own state, and returns the
/// states. After a failure no further item starts, and the error is that of the earliest item that
/// fails, as it would be on one thread.
pub fn try_fold<T, State: Default + Send, E: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(&mut State, T) -> Result<(), E> + Sync,
) -> Result<Vec<State>, E> {
    let threads = threads.min(items.size_hint().1.unwrap_or(usize::MAX));
    let queue = Mutex::new(Some(items.enumerate()));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || lock().as_mut()?.next();
    let worker = || {
        let mut state = State::default();
        while let Some((position, item)) = next() {
            if let Err(error) = work(&mut state, item) {
                *lock() = None;
                return Err((position, error));
            }
        }
        Ok(state)
    };
    let mut outcomes = thread::scope(|scope| {
        // If the system refuses a thread, those that run do its share.
        let helpers: Vec<_> =
            (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, worker).ok()).collect();
        let mut outcomes = vec![worker()];
        outcomes.extend(
            helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        outcomes
    });
    outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(|&(position, _)| position));
    outcomes.into_iter().map(|outcome| outcome.map_err(|(_, error)| error)).collect()
}
