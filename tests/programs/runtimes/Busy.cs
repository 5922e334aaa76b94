// Prints its pid, and spends the given number of rounds in Main > Outer > Inner.
static class Busy
{
    static long total;

    [System.Runtime.CompilerServices.MethodImpl(
        System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    static long Inner(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static long Outer() => Inner(50000) + 1;

    static void Main(string[] arguments)
    {
        System.Console.WriteLine(System.Environment.ProcessId);
        for (int i = int.Parse(arguments[0]); i > 0; i--) total += Outer();
    }
}
