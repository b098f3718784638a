//! The same conversation, with a model of another size.

use super::{Expect, MAX_WINDOW, MIN_WINDOW, Scenario};
use crate::base::input::InputError;

impl Scenario {
    /// The other windows and the limits on output keep their proportion to the provider's window.
    /// Texts keep the size that they were given. What was expected of the old window is dropped.
    pub fn resize(&mut self, window: u64) -> Result<(), InputError> {
        let old = std::mem::replace(&mut self.provider.window, window);
        if old == window {
            return Ok(());
        }
        let switches = self.steps.iter_mut().filter_map(|step| step.switch.as_mut());
        let windows =
            switches.flat_map(|switch| [Some(&mut switch.window), switch.belief.as_mut()]);
        for other in windows.chain([self.host.window.as_mut()]).flatten() {
            *other = (*other * window / old).clamp(MIN_WINDOW, MAX_WINDOW);
        }
        for output in
            [&mut self.host.max_output, &mut self.provider.max_output].into_iter().flatten()
        {
            *output = (output.saturating_mul(window) / old).clamp(1, MAX_WINDOW);
        }
        self.expect = Expect { keeps: std::mem::take(&mut self.expect.keeps), ..Expect::default() };
        self.steps.iter_mut().for_each(|step| step.outcome = None);
        self.check().map_err(|problem| {
            InputError::new(format!("in a window of {window}, {}", problem.message))
        })
    }
}
