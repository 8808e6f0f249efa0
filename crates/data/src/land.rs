//! The built-in coastline.
