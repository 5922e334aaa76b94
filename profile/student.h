/* student: Student's t distribution. Infinite degrees of freedom give the normal one. */
#pragma once

/* The t that |T| exceeds with the chance `tails`, which is above 0 and below 1. */
double student_critical(double tails, double freedom);
