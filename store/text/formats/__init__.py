"""From PDF, Word, HTML and e-mail to text."""
