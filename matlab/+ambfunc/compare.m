function [matches, report] = compare(varargin)
%COMPARE Whether two arrays match, and if they do not, why.
%   ambfunc.compare(got, want)
%   [matches, report] = ambfunc.compare(got, want, 'Tol', 1e-5, 'Values', 'db')
%
%   They match if the relative L2 error is within 'Tol': by default 2e-6 if either is single, and
%   else 1e-13. 'Values' says what real cells hold, and their amplitudes are then judged.
%
%   With no output it prints its findings. REPORT has them as text, with error, tolerance, and the
%   causes that turn WANT into GOT, such as {'transposed', 'scaled'}.
%
%   ambfunc.compare(got, want, 'caf', ref, surv, ...) also has a function and its inputs, as
%   ambfunc.match does. It finds the call of each array, and names their differences.
%
%   See also ambfunc.match, ambfunc.read.
    given = ambfunc.internal.named_call(2, varargin);
    report = ambfunc.internal.invoke('compare', {'got', 'want'}, given);
    report.match = report.match == 1;
    report.causes = regexp(report.causes, '\S+', 'match');
    report.text = ambfunc.internal.decoded(report.text);
    if nargout == 0
        disp(report.text);
    else
        matches = report.match;
    end
end
