import java.io.BufferedReader;
import java.io.InputStreamReader;
import javax.tools.ToolProvider;

/** Runs javac with these arguments once for each line that it reads, and answers with a line. */
public class Rounds {
    public static void main(String[] arguments) throws Exception {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        while (requests.readLine() != null)
            System.out.println(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments));
    }
}
