# Makes a C string of the style sheet.
s/["\\]/\\&/g
s/.*/"& "/
1s/^/const char page_style[] = /
$s/$/;/
