function [settings, report] = match(varargin)
%MATCH Finds the call that turns your inputs into a saved map.
%   ambfunc.match(map, 'caf', ref, surv)
%   [settings, report] = ambfunc.match(map, 'rangeDoppler', echo, 'Replica', pulse)
%
%   The function is 'caf', 'doppler', 'rangeDoppler' or 'exact'. Settings that you give stay fixed,
%   and the rest are searched. 'Tol' is the largest relative L2 error that matches.
%
%   With no output it prints the call. SETTINGS is a cell array of the names and values that were
%   found. REPORT.match says whether there is a call, and REPORT.then what is left to do to its
%   result, such as a transpose. REPORT also has the error, and the findings as text.
%
%   See also ambfunc.compare.
    report = ambfunc.internal.invoke('match', {'map'}, ambfunc.internal.named_call(1, varargin));
    report.match = report.match == 1;
    report.text = ambfunc.internal.decoded(report.text);
    if nargout == 0
        disp(report.text);
    elseif report.match
        settings = eval(['{', report.settings, '}']);
    else
        settings = {};
    end
end
