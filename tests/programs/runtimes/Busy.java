/** Prints its pid, and spends the given number of rounds in main > outer > inner. */
public class Busy {
  static long total;

  static long inner(int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
    return sum;
  }

  static long outer() {
    return inner(50000) + 1;
  }

  public static void main(String[] arguments) {
    System.out.println(ProcessHandle.current().pid());
    for (int i = Integer.parseInt(arguments[0]); i > 0; i--) total += outer();
  }
}
