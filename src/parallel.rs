//! Splitting work among threads.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

pub fn cores() -> NonZeroUsize {
    // Asking reads several files.
    static CORES: LazyLock<NonZeroUsize> =
        LazyLock::new(|| thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
    *CORES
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
    let mut states = vec![];
    try_fold_into(&mut states, items, threads, work)?;
    Ok(states)
}

/// Like [`try_fold`], with each item's own result, in order.
pub fn try_map<T, U: Send, E: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let by_thread = try_fold(items.enumerate(), threads, |results: &mut Vec<_>, (position, item)| {
        work(item).map(|result| results.push((position, result)))
    })?;
    let mut results: Vec<_> = by_thread.into_iter().flatten().collect();
    results.sort_by_key(|&(position, _)| position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Like [`try_fold`], with states that go on from an earlier call.
pub fn try_fold_into<T, State: Default + Send, E: Send>(
    states: &mut Vec<State>,
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(&mut State, T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let threads = threads.min(items.size_hint().1.unwrap_or(usize::MAX)).max(1);
    states.resize_with(threads.max(states.len()), State::default);
    let queue = Mutex::new(Some(items.enumerate()));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || lock().as_mut()?.next();
    let worker = |state: &mut State| {
        while let Some((position, item)) = next() {
            if let Err(error) = work(state, item) {
                *lock() = None;
                return Some((position, error));
            }
        }
        None
    };
    let (own, others) = states[..threads].split_at_mut(1);
    let first_failure = thread::scope(|scope| {
        // If the system refuses a thread, those that run do its share.
        let spawn = |state| thread::Builder::new().spawn_scoped(scope, move || worker(state)).ok();
        let helpers: Vec<_> = others.iter_mut().map_while(spawn).collect();
        let own = worker(&mut own[0]);
        let others = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        others.chain([own]).flatten().min_by_key(|&(position, _)| position)
    });
    first_failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// Things that one thread at a time borrows. A thread gets the one that it had last, which is still in its cache.
pub struct Pool<T>(Mutex<Vec<(ThreadId, T)>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    pub fn take(&self) -> Option<T> {
        let (own, mut idle) = (thread::current().id(), self.idle());
        let place = idle.iter().rposition(|(thread, _)| *thread == own).or(idle.len().checked_sub(1))?;
        Some(idle.swap_remove(place).1)
    }

    pub fn give_back(&self, item: T) {
        self.idle().push((thread::current().id(), item));
    }

    /// Lends one to `work`: a new one if all are in use.
    pub fn with<U>(&self, work: impl FnOnce(&mut T) -> U) -> U
    where
        T: Default,
    {
        let mut item = self.take().unwrap_or_default();
        let outcome = work(&mut item);
        self.give_back(item);
        outcome
    }

    /// Empties it, once no thread works on it any more.
    pub fn drain(&self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut *self.idle()).into_iter().map(|(_, item)| item)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(ThreadId, T)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
