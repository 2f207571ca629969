"""A window with a parameter in its terms: (XᵀX)⁻¹Xᵀ as a function of it. docs/model-parameter.md has the proof."""
