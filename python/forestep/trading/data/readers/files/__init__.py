"""Which files a source stands for, who reads each, and which symbol its name gives."""
