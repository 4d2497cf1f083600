"""What ties a variable to an EHR's codes and units."""
