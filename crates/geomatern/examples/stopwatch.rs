//! Times library calls for `benchmarks/python_overhead.py`, which makes the same ones from Python.
//!
//! Takes a file of tracks. For each name of a call on standard input, it prints the seconds that it took.

use std::time::Instant;

use geomatern::*;

fn main() -> Result<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let data = Selection { group: vec!["pass".into()], ..Selection::default() };
    let description = Description { data, ..Description::default() };
    let tracks = read(&paths, &description.data, &Silent)?;
    let model = Model::fit(&tracks, &description, &Silent)?;
    let points = tracks.points.select(&(0..tracks.len() as u32).step_by(10).collect::<Vec<_>>());
    let request = GridRequest { resolution: Some("0.5".parse()?), ..GridRequest::default() };

    let sites = |count: usize| {
        let rows = (0..tracks.len()).step_by(tracks.len() / count).take(count);
        let site =
            |row: usize| (Sphere::site(tracks.points.x[row], tracks.points.y[row]), tracks.values[row]);
        let (sites, values): (Vec<_>, Vec<_>) = rows.map(site).unzip();
        Sites::from_rows(&sites).map(|sites| (sites, values))
    };
    let ((few, values), (some, _), (many, _)) = (sites(2000)?, sites(6000)?, sites(20_000)?);
    let kernel = Kernel::from(Matern::new(Sphere::new(2)).lengthscale(0.3));
    let process = GaussianProcess::new(kernel.clone()).engine(Engine::Exact);
    let fitted = process.fit(&few, &values)?;
    let small = process.fit(&sites(100)?.0, &sites(100)?.1)?;
    let (one, _) = sites(1)?;

    for call in std::io::stdin().lines() {
        let (call, clock) = (call?, Instant::now());
        match call.as_str() {
            "fit" => drop(Model::fit(&tracks, &description, &Silent)?),
            "predict" => drop(model.predict(&points, &Silent)?),
            "grid" => drop(model.grid(&request, &Silent)?),
            "kernel" => kernel.write_matrix(&some, &some, &mut vec![0.0; some.len().pow(2)])?,
            "exact fit" => drop(process.fit(&few, &values)?),
            "exact predict" => drop(fitted.predict(&many)?),
            "one point" => (0..10_000).try_for_each(|_| small.predict(&one).map(drop))?,
            _ => refuse!("there is no call {call:?}"),
        }
        println!("{}", clock.elapsed().as_secs_f64());
    }
    Ok(())
}
