"""What business users see: start forms, approvals and the dashboard."""
