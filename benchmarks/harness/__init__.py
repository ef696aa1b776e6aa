"""What every suite shares: cases, engines, timing, the check of results, and the report."""
