//! Reads the time at which a usage limit ends from the words of a provider.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use regex_lite::{Captures, Regex};

pub fn parse(text: &str, now: Timestamp) -> Option<Timestamp> {
    let find = |pattern: &str| Regex::new(pattern).ok()?.captures(text);
    if let Some(epoch) = find(r"\|(\d{10})\b") {
        return Timestamp::from_second(epoch[1].parse().ok()?).ok();
    }
    if let Some(instant) = find(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)") {
        return instant[0].parse().ok();
    }
    if let Some(span) = find(r"(?i)\b(?:in|after) ((?:\d+(?:\.\d+)? ?[dhms][a-z]* ?)+)") {
        return now
            .checked_add(humantime::parse_duration(&span[1].to_lowercase()).ok()?)
            .ok();
    }
    let date = r"(?:([a-z]{3})[a-z]* (\d{1,2})(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?";
    let clock = r"(\d{1,2})(?::(\d\d))? ?([ap])m(?: \(([\w/+-]+)\))?";
    next_on_the_clock(
        &find(&format!(r"(?i)(?:resets?(?: at)?|again at) {date}{clock}"))?,
        now,
    )
}

/// The next moment with the captured month and day (if any), hour, minute and half of the day, in the captured zone.
fn next_on_the_clock(parts: &Captures, now: Timestamp) -> Option<Timestamp> {
    let number = |index: usize| {
        parts
            .get(index)
            .and_then(|digits| digits.as_str().parse::<i8>().ok())
    };
    let zone = parts.get(6).map_or_else(
        || Some(TimeZone::system()),
        |name| TimeZone::get(name.as_str()).ok(),
    )?;
    let hour = number(3)? % 12
        + if parts[5].eq_ignore_ascii_case("p") {
            12
        } else {
            0
        };
    let time = jiff::civil::Time::new(hour, number(4).unwrap_or(0), 0, 0).ok()?;
    let is_the_day = |day: &jiff::civil::Date| {
        parts.get(1).is_none_or(|month| {
            day.strftime("%b")
                .to_string()
                .eq_ignore_ascii_case(month.as_str())
                && Some(day.day()) == number(2)
        })
    };
    // Times are stated to the minute, so one that has only just gone by is not tomorrow's.
    let earliest = now.checked_sub(5.minutes()).ok()?;
    let days = zone
        .to_datetime(earliest)
        .date()
        .series(1.day())
        .take(367)
        .filter(is_the_day);
    days.filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok())
        .find(|moment| *moment > earliest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reset_times_are_read_in_each_wording() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            (
                "Claude AI usage limit reached|1773151200",
                Some("2026-03-10T14:00:00Z"),
            ),
            (
                "You've hit your limit · resets 3pm (UTC)",
                Some("2026-03-10T15:00:00Z"),
            ),
            (
                "You've hit your limit · resets 9:30am (UTC)",
                Some("2026-03-11T09:30:00Z"),
            ),
            (
                "You've hit your limit · resets 12pm (UTC)",
                Some("2026-03-10T12:00:00Z"),
            ),
            (
                "Weekly limit reached · resets Mar 14, 1am (UTC)",
                Some("2026-03-14T01:00:00Z"),
            ),
            (
                "You've hit your usage limit. Try again in 2 hours 5 minutes.",
                Some("2026-03-10T14:05:00Z"),
            ),
            (
                "Your quota will reset after 1h30m10s.",
                Some("2026-03-10T13:30:10Z"),
            ),
            (
                "usage limit until 2026-03-10T18:00:00+02:00",
                Some("2026-03-10T16:00:00Z"),
            ),
            ("You've hit your usage limit.", None),
        ] {
            assert_eq!(
                super::parse(text, now)
                    .map(|time| time.to_string())
                    .as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_time_on_the_clock_is_never_long_past_and_a_span_is_added_to_now() {
        let words = &[
            "resets ",
            "again at ",
            "Feb ",
            "Mar ",
            "30",
            "3",
            "12",
            ":",
            "99",
            ", ",
            "pm",
            "am",
            " (UTC)",
            "resets 3pm",
        ];
        let now: jiff::Timestamp = "2026-03-10T12:00:00Z".parse().unwrap();
        crate::property::check(
            (crate::property::soup(words), 0..9999i64),
            |(text, minutes)| {
                assert!(
                    super::parse(&text, now)
                        .is_none_or(|time| time.as_second() - now.as_second() >= -300)
                );
                let after =
                    super::parse(&format!("{text}. Try again in {minutes} minutes."), now).unwrap();
                assert_eq!(after.as_second() - now.as_second(), minutes * 60);
            },
        );
    }
}
