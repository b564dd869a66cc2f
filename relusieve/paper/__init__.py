"""The papers' experiments, written with the public interface alone."""
