//! Shapes, meshes and the sampling of places, for pinnion.
