from liqnav_core.progress import progress_bar as progress_bar
