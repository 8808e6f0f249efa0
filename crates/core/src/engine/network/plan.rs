//! A network's options with their defaults filled in, and the courses that follow from them.

use geomatern_net::{Course, Lesson};

use super::Summary;
use super::design::Tuning;
use super::options::NetworkOptions;
use crate::engine::{Engine, Solver};

/// The share of a member's steps that it takes before it sees the held-out rows.
const BLIND: f64 = 0.75;
const TRIALS: usize = 7;

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub engine: Engine,
    pub options: NetworkOptions,
    pub layers: usize,
    pub features: usize,
    pub width: usize,
    pub members: usize,
    pub epochs: usize,
    pub batch: usize,
    pub trials: usize,
    pub seed: u64,
    /// The rows, and how many of them are not held out. Those come first.
    pub rows: usize,
    pub fitted: usize,
}

/// What the search sets in a course.
#[derive(Clone, Copy)]
pub(super) struct Teaching {
    pub rate: f64,
    pub decay: f64,
    pub huber: f64,
}

impl Plan {
    pub fn new(
        &Solver { engine, network: options, features, seed, .. }: &Solver,
        rows: usize,
        fitted: usize,
    ) -> Self {
        let batch = options.batch.unwrap_or((rows / 32).next_power_of_two().clamp(128, 1024)).min(rows);
        // Adam needs this many steps, however few the rows. A step of the plain networks costs an eighth as much.
        let least_steps = if engine == Engine::Drf { 600 } else { 3000 };
        Self {
            engine,
            options,
            layers: options.layers.unwrap_or(3),
            features: features.unwrap_or(1000).next_multiple_of(2),
            width: options.width.unwrap_or(128),
            members: options.members.unwrap_or(5),
            epochs: options.epochs.unwrap_or((least_steps * batch).div_ceil(rows)),
            batch,
            // One trial would have nothing to be compared with.
            trials: Some(options.trials.unwrap_or(TRIALS))
                .filter(|&trials| trials > 1 && fitted < rows)
                .unwrap_or(0),
            seed,
            rows,
            fitted,
        }
    }

    pub fn summary(&self, tuning: Tuning) -> Summary {
        let &Self { engine, layers, features, width, members, epochs, batch, trials, rows, fitted, .. } =
            self;
        let features = (engine == Engine::Drf).then_some(features);
        Summary { layers, features, width, members, epochs, batch, trials, tuning, held_out: rows - fitted }
    }

    fn steps(&self) -> u64 {
        (self.epochs as u64 * self.rows as u64).div_ceil(self.batch as u64)
    }

    /// The step at which the members pause to be calibrated.
    pub fn pause(&self) -> u64 {
        (self.steps() as f64 * BLIND.min(self.fitted as f64 / self.rows as f64)) as u64
    }

    /// The networks in a trial. One alone would favour settings that make the members alike, and two show how
    /// much of their error an ensemble would average away.
    pub fn rivals(&self) -> usize {
        self.members.min(2)
    }

    /// The usual trials cost less than the members, by one trial's worth that pays for scoring them.
    pub fn trial_steps(&self) -> u64 {
        (self.steps() * self.members as u64 / ((TRIALS + 1) * self.rivals()) as u64).clamp(1, self.steps())
    }

    /// The steps of all the trials and members.
    pub fn work(&self) -> u64 {
        (self.trials * self.rivals()) as u64 * self.trial_steps() + self.members as u64 * self.steps()
    }

    pub fn trial_course(&self, teaching: Teaching, seed: u64) -> Course {
        let lesson = Lesson {
            pool: vec![0..self.fitted; 1],
            steps: self.trial_steps(),
            rates: [teaching.rate as f32, 0.0],
        };
        self.course(vec![lesson], teaching, seed)
    }

    /// A member settles on the fitted rows, so that the held-out ones show its true errors. It then warms up
    /// again and takes in every row that it has not seen, so that none is lost to the map.
    pub fn member_course(&self, teaching: Teaching, seed: u64) -> Course {
        let (rate, early, late) = (teaching.rate as f32, self.pause(), self.steps() - self.pause());
        let seen = (early as usize * self.batch).min(self.fitted);
        let mut pool = vec![seen..self.rows; self.epochs.min(2)];
        let room = (late as usize * self.batch).saturating_sub(pool.len() * (self.rows - seen));
        pool.push(0..room.min(seen));
        let lessons = vec![
            Lesson { pool: vec![0..seen; 1], steps: early, rates: [rate, 0.1 * rate] },
            Lesson { pool, steps: late, rates: [0.4 * rate, 0.0] },
        ];
        self.course(lessons, teaching, seed)
    }

    fn course(&self, lessons: Vec<Lesson>, Teaching { decay, huber, .. }: Teaching, seed: u64) -> Course {
        Course { lessons, batch: self.batch, huber: huber as f32, decay: decay as f32, seed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_see_held_out_rows_only_after_the_pause_and_then_all_of_them() {
        for (rows, fitted, epochs) in
            [(1, 1, 1), (10, 9, 1), (10, 9, 400), (5000, 3000, 1), (5000, 4500, 2), (99_999, 90_001, 3)]
        {
            let network = NetworkOptions { epochs: Some(epochs), ..NetworkOptions::default() };
            let plan = Plan::new(&Solver { engine: Engine::Drf, network, ..Solver::default() }, rows, fitted);
            let course = plan.member_course(Teaching { rate: 1.0, decay: 0.0, huber: 1.0 }, 0);
            let [early, late] = [0, 1].map(|at| &course.lessons[at]);
            assert!(early.pool[0].end <= fitted && late.pool[0] == (early.pool[0].end..rows));
            for lesson in [early, late] {
                assert!(
                    lesson.pool.iter().map(|rows| rows.len()).sum::<usize>()
                        <= lesson.steps as usize * plan.batch
                );
            }
        }
    }
}
