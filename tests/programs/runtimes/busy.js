// Prints its pid, and spends the given number of rounds in main > outer > inner.

function inner(count) {
  let total = 0;
  for (let i = 0; i < count; i++) total = (total * 31 + i) % 1000003;
  return total;
}

function outer() {
  return inner(50000) + 1;
}

function main() {
  console.log(process.pid);
  let total = 0;
  for (let i = Number(process.argv[2]); i > 0; i--) total += outer();
  return total;
}

main();
