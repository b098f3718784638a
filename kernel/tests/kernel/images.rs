//! Limits on images, and how they are billed.

use overbrim_kernel::{Image, Kernel, Outcome, Remedy};

use crate::healing::{NO_WINDOW, accept, reject};
use crate::host::{Host, text};

#[test]
fn past_a_limit_on_images_the_oldest_go_and_their_text_stays() {
    let mut host = Host::new(100_000, "");
    for _ in 0..4 {
        host.user(10).with_images(&[Image::new(800, 600, 9_000)]);
    }
    assert_eq!(reject(&mut host, 400, "too many images: at most 2 are allowed"), Remedy::Retry);
    let sent = host.send().messages;
    assert_eq!(sent.iter().map(|message| message.images().len()).collect::<Vec<_>>(), [0, 0, 1, 1]);
    assert!(sent[0].text().starts_with(&text(10)));
}

#[test]
fn where_images_are_billed_by_their_bytes_they_go_and_the_text_stays() {
    let mut host = Host::new(10_000, "nudge_repeats = 0");
    host.chat(3, 500).user(10).with_images(&[Image::new(100, 100, 60_000)]);
    host.chat(1, 20).user(10);
    reject(&mut host, 400, "prompt is too long: 23100 tokens > 11000 maximum");
    let sent = host.request().messages;
    assert_eq!((&sent[..6], sent[6].images().len()), (&host.history[..6], 0));
}

#[test]
fn a_low_count_shows_that_images_are_no_longer_billed_by_their_bytes() {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    host.user(500).with_images(&[Image::new(100, 100, 60_000)]);
    reject(&mut host, 400, "prompt is too long: 40600 tokens > 40000 maximum");
    assert!(host.send().budget.bills_image_bytes);
    accept(host.user(10), 700);
    assert!(!host.user(10).request().budget.bills_image_bytes);
}

#[test]
fn suspected_images_go_gently_at_first_and_then_fast() {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    for _ in 0..20 {
        host.user(100).with_images(&[Image::new(100, 100, 60_000)]);
    }
    host.user(10);
    let rejected_images = |()| {
        let sent = host.request().messages;
        host.kernel.rejected(&mut host.state, 400, NO_WINDOW);
        sent.iter().map(|message| message.images().len()).sum::<usize>()
    };
    assert_eq!([(); 4].map(rejected_images), [20, 15, 4, 1]);
}

#[test]
fn a_limit_that_the_prompt_alone_is_over_is_not_searched_for() {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    host.chat(10, 2_000).user(10).with_images(&[Image::new(100, 100, 900); 2]);
    let mut rejections = 0;
    while let Outcome::Send(_) = host.ask(Kernel::turn) {
        host.kernel.rejected(&mut host.state, 400, "too many images: at most 1 is allowed");
        rejections += 1;
    }
    assert_eq!(rejections, 2);
}
