"""What a command leaves behind: pictures, videos, plots and summaries."""
