//! Instants as seconds since 1970, to and from text.
