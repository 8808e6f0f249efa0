//! The files that geomatern reads and writes: text tables, CF NetCDF and the model archive.
