//! Work on all the threads of the current pool.

use std::sync::Mutex;

use rayon::prelude::*;

/// The results in the order of the items, or an error. After one, no further item is begun.
pub fn try_map<T: Send, R: Send, E: Send>(
    items: impl IntoIterator<Item = T>,
    each: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    while_ok(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().ok()?;
        result.insert(each(item.take()?)).is_ok().then_some(())
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// Not generic, since each instance of a parallel iterator adds a second to the first build.
fn while_ok(count: usize, each: &(dyn Fn(usize) -> Option<()> + Sync)) {
    (0..count).into_par_iter().with_max_len(1).try_for_each(each);
}
