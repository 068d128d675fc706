//! Clocks. All times are in seconds.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// Runs it once to warm up, and then `most` times, or for two seconds if that comes first. It gets the run's number.
    pub async fn of(most: usize, mut work: impl AsyncFnMut(usize)) -> Self {
        Self::prepared(most, |nth| nth, &mut work).await
    }

    /// The same, with an input for each run that is made off the clock.
    pub async fn prepared<T>(most: usize, mut prepare: impl FnMut(usize) -> T, mut work: impl AsyncFnMut(T)) -> Self {
        let (mut times, begun) = (Vec::new(), Instant::now());
        for nth in (0..=most).take_while(|&nth| nth < 2 || begun.elapsed() < Duration::from_secs(2)) {
            let (input, start) = (prepare(nth), Instant::now());
            work(input).await;
            times.extend((nth > 0).then(|| start.elapsed().as_secs_f64()));
        }
        Self(times)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn p99(&self) -> f64 {
        self.quantile(0.99)
    }

    fn quantile(&self, part: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() as f64 * part).ceil() as usize - 1]
    }
}

/// Each command's user and system time for one run. They take turns, so that a busy moment hits all alike.
pub fn processor_times<const N: usize>(mut commands: [&mut Command; N]) -> [f64; N] {
    let mut rounds = [(); N].map(|()| Samples::default());
    for _ in 0..5 {
        for (command, rounds) in commands.iter_mut().zip(&mut rounds) {
            let (before, mut runs) = (children_time(), 0.0);
            while children_time() - before < 0.5 {
                let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
                // turnstop and Bandit exit with 1 on a finding, and Kingfisher with 200.
                assert!(matches!(status.code(), Some(0 | 1 | 200)), "{command:?}: {status}");
                runs += 1.0;
            }
            rounds.0.push((children_time() - before) / runs);
        }
    }
    rounds.map(|rounds| rounds.median())
}

/// What all finished children have used, to a hundredth of a second.
fn children_time() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// The time and the most memory of one run, by GNU time.
pub fn time_and_memory(sandbox: &crate::support::Sandbox, arguments: &[&str]) -> (f64, usize) {
    let start = Instant::now();
    let output = sandbox.command("time").args(["-f", "%M", "turnstop"]).args(arguments).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    let kibibytes: usize = String::from_utf8_lossy(&output.stderr).lines().last().unwrap().parse().unwrap();
    (start.elapsed().as_secs_f64(), kibibytes << 10)
}
