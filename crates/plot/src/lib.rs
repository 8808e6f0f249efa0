//! Pictures of geomatern's maps and observations.
