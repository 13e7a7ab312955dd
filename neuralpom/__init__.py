"""Neural parallax occlusion mapping and texture compression, trained on Vulkan compute."""
