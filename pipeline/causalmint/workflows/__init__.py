"""What a maintainer does to a workspace: make it, build it in a container, release from it."""
